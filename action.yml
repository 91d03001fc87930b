name: llm-verify
description: Tells whether an LLM endpoint serves the model it sells and bills honestly.
branding: {icon: check-circle, color: green}

inputs:
  base-url:
    description: The lane's address.
    required: true
  model:
    description: The model to ask for.
    required: true
  api-key:
    description: The lane's key, from a secret.
  depth:
    description: fast, balanced or forensic.
  reference:
    description: A reference file made by llm-verify enrol.
  baseline:
    description: An earlier report, to show what has changed since.
  fail-on:
    description: watch, new or both, with a comma between.
  max-cost:
    description: The most that the run may spend, in the price's currency.
  args:
    description: Further arguments, one a line, such as --max-time=10m. No shell reads them.
  reports:
    description: The directory for report.html, report.json, report.xml and report.md.
    default: llm-verify-reports
  version:
    description: The release to install.
    default: latest

outputs:
  outcome:
    description: pass, watch, fail or inconclusive. It is empty if no report was written.
    value: ${{ steps.audit.outputs.outcome }}
  exit-code:
    description: The exit code of llm-verify. The step fails unless it is 0.
    value: ${{ steps.audit.outputs.exit-code }}

# Inputs reach a script only as variables, so that none is read as code.
runs:
  using: composite
  steps:
    - name: Install llm-verify
      shell: bash
      env:
        LLM_VERIFY_VERSION: ${{ inputs.version }}
      run: |
        export LLM_VERIFY_INSTALL_DIR=$RUNNER_TEMP/llm-verify
        PATH=$PATH:$LLM_VERIFY_INSTALL_DIR sh "$GITHUB_ACTION_PATH/scripts/install.sh"
        echo "$LLM_VERIFY_INSTALL_DIR" >>"$GITHUB_PATH"

    - name: Audit the lane
      id: audit
      shell: bash
      env:
        LLM_VERIFY_BASE_URL: ${{ inputs.base-url }}
        LLM_VERIFY_MODEL: ${{ inputs.model }}
        LLM_VERIFY_API_KEY: ${{ inputs.api-key }}
        INPUT_DEPTH: ${{ inputs.depth }}
        INPUT_REFERENCE: ${{ inputs.reference }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_REPORTS: ${{ inputs.reports }}
      run: |
        # A checked-out .env would beat the inputs, and could send the key elsewhere.
        args=(--env-file=/dev/null)
        for flag in "depth=$INPUT_DEPTH" "reference=$INPUT_REFERENCE" "baseline=$INPUT_BASELINE" \
          "fail-on=${INPUT_FAIL_ON// /}" "max-cost=$INPUT_MAX_COST"; do
          if [ -n "${flag#*=}" ]; then args+=("--$flag"); fi
        done
        while read -r line; do
          if [ -n "$line" ]; then args+=("$line"); fi
        done <<<"$INPUT_ARGS"

        # An earlier step's reports may be in the directory, so this run's are read from a new one.
        new=$(mktemp -d "$RUNNER_TEMP/reports.XXXXXX")
        mkdir -p -- "$INPUT_REPORTS"
        code=0
        llm-verify run "${args[@]}" --out="$new/report.html" --json="$new/report.json" \
          --junit="$new/report.xml" --markdown="$new/report.md" || code=$?
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"
        if [ -f "$new/report.json" ]; then
          echo "outcome=$(jq -r .verdict.outcome "$new/report.json")" >>"$GITHUB_OUTPUT"
          cat "$new/report.md" >>"$GITHUB_STEP_SUMMARY"
          cp -- "$new"/report.* "$INPUT_REPORTS"
          echo "The reports are in $INPUT_REPORTS"
        fi
        exit "$code"
