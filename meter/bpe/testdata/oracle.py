"""Encodes texts with tiktoken or Hugging Face's tokenizers, for oracle_test.go.

Usage: oracle.py FILE, where FILE is a tokenizer.json or NAME.tiktoken.
Reads a JSON list of texts and writes a JSON list of ids on a line for each.
"""

import base64
import hashlib
import json
import pathlib
import sys


def openai(path):
    import tiktoken
    from tiktoken_ext import openai_public

    # tiktoken would download this file. Its own pattern and checksum still apply.
    def local_ranks(_url, expected_hash):
        data = path.read_bytes()
        if hashlib.sha256(data).hexdigest() != expected_hash:
            sys.exit(f"{path} is not OpenAI's vocabulary")
        return {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, data.splitlines())}

    openai_public.load_tiktoken_bpe = local_ranks
    return tiktoken.Encoding(**getattr(openai_public, path.stem)()).encode_ordinary


def hugging_face(path):
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):  # since 1.0
        tokenizer = tokenizer.compile()
    return lambda text: list(tokenizer.encode(text, add_special_tokens=False).ids)


path = pathlib.Path(sys.argv[1])
encode = openai(path) if path.suffix == ".tiktoken" else hugging_face(path)
for text in json.load(sys.stdin.buffer):
    print(json.dumps(encode(text)))
