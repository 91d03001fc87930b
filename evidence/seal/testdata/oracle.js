// Answers on standard output with what JavaScript makes of the cases on standard input.
const input = JSON.parse(require("fs").readFileSync(0, "utf8"));

function sorted(value) {
  if (Array.isArray(value)) return value.map(sorted);
  if (value === null || typeof value !== "object") return value;
  return Object.fromEntries(Object.keys(value).sort().map((key) => [key, sorted(value[key])]));
}

const tasks = {
  canonical: (text) => JSON.stringify(sorted(JSON.parse(text))),
  // Verifies our proofs, and makes its own for the same leaves.
  merkle({ leaves, root, paths }) {
    const { SimpleMerkleTree } = require("@openzeppelin/merkle-tree");
    const tree = SimpleMerkleTree.of(leaves);
    return {
      verified: leaves.every((leaf, i) => SimpleMerkleTree.verify(root, leaf, paths[i] ?? [])),
      root: tree.root,
      paths: leaves.map((_, i) => tree.getProof(i)),
    };
  },
};
console.log(JSON.stringify(input.map(tasks[process.argv[2]])));
