name: Install
description: Builds .venv from the pinned versions, and keeps their wheels between runs.
runs:
  using: composite
  steps:
    - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ~/.cache/pip
        key: wheels-${{ runner.arch }}-${{ hashFiles('constraints.txt') }}
        restore-keys: wheels-${{ runner.arch }}-
    - shell: bash
      run: make install
