name: loopfix
description: Find mistakes in TensorFlow graph loops, and show them as annotations.
branding:
  icon: refresh-cw
  color: orange

inputs:
  paths:
    description: Files and folders to check, separated by spaces or line breaks.
    default: "."
  args:
    description: More flags, separated by spaces or line breaks.
    default: ""
  python-version:
    description: The Python that runs loopfix. It need not be the one that runs your code.
    default: "3.12"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - name: Run loopfix
      shell: bash
      # Inputs go through the environment, so that they are never read as shell code.
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        LOOPFIX_PATHS: ${{ inputs.paths }}
        LOOPFIX_ARGS: ${{ inputs.args }}
      run: |
        venv="$RUNNER_TEMP/loopfix-venv"
        "$PYTHON" -I -m venv "$venv"
        bin="$venv/bin"
        [ -d "$bin" ] || bin="$venv/Scripts"
        "$bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        set -f
        # shellcheck disable=SC2086
        "$bin/loopfix" --format github $LOOPFIX_ARGS -- $LOOPFIX_PATHS
