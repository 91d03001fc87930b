# Installs a release of llm-verify on Windows, after checking its SHA-256 sum.
#
#   LLM_VERIFY_VERSION       a release, such as 1.2.0 (default: latest)
#   LLM_VERIFY_INSTALL_DIR   where the program goes (default: %LOCALAPPDATA%\Programs\llm-verify)
#   LLM_VERIFY_RELEASES_URL  a mirror of the releases page

# The block keeps these settings out of a session that pipes the script to iex.
& {
    $ErrorActionPreference = 'Stop'
    $ProgressPreference = 'SilentlyContinue'

    $releases = if ($env:LLM_VERIFY_RELEASES_URL) { $env:LLM_VERIFY_RELEASES_URL.TrimEnd('/') } else { 'https://github.com/llmverify/llm-verify/releases' }
    $version = if ($env:LLM_VERIFY_VERSION) { $env:LLM_VERIFY_VERSION } else { 'latest' }
    $dir = if ($env:LLM_VERIFY_INSTALL_DIR) { $env:LLM_VERIFY_INSTALL_DIR } else { Join-Path $env:LOCALAPPDATA 'Programs\llm-verify' }

    if ($version -notmatch '^[0-9A-Za-z.+-]+$') { throw 'LLM_VERIFY_VERSION should be a release such as 1.2.0, or latest' }
    $from = if ($version -eq 'latest') { "$releases/latest/download" } else { "$releases/download/v$($version.TrimStart('v'))" }
    $arch = if ($env:PROCESSOR_ARCHITECTURE -eq 'ARM64') { 'arm64' } else { 'amd64' }
    $archive = "llm-verify_windows_$arch.zip"

    $work = Join-Path ([IO.Path]::GetTempPath()) ([IO.Path]::GetRandomFileName())
    $null = [IO.Directory]::CreateDirectory($work)
    try {
        foreach ($file in 'checksums.txt', $archive) {
            try { Invoke-WebRequest -UseBasicParsing -Uri "$from/$file" -OutFile (Join-Path $work $file) }
            catch { throw "could not download $from/${file}: $($_.Exception.Message)" }
        }
        $want = Get-Content -LiteralPath (Join-Path $work 'checksums.txt') | ForEach-Object {
            $sum, $name = -split $_
            if ($name -eq $archive) { $sum }
        }
        if (-not $want) { throw "checksums.txt does not list $archive; nothing was installed" }
        $got = (Get-FileHash -Algorithm SHA256 -LiteralPath (Join-Path $work $archive)).Hash.ToLower()
        if ($got -ne $want) { throw "$archive has the SHA-256 sum $got, not $want; nothing was installed" }

        Expand-Archive -LiteralPath (Join-Path $work $archive) -DestinationPath $work
        $null = New-Item -ItemType Directory -Force -Path $dir
        Move-Item -Force -LiteralPath (Join-Path $work 'llm-verify.exe') -Destination (Join-Path $dir 'llm-verify.exe')
    }
    finally { Remove-Item -Recurse -Force -LiteralPath $work }

    "Installed llm-verify in $dir"
    if (($env:PATH -split ';') -contains $dir) { 'Try: llm-verify demo' } else { 'Add that directory to PATH, then try: llm-verify demo' }
}
