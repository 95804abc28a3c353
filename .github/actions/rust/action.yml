name: Set up Rust
description: Installs the toolchain, and restores the dependencies that main has built.

inputs:
  cache:
    description: Jobs that build the same things name the same cache.
    required: true

runs:
  using: composite
  steps:
    - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      shell: bash
    - uses: Swatinem/rust-cache@779680da715d629ac1d338a641029a2f4372abb5 # v2.8.2
      with:
        shared-key: ${{ inputs.cache }}
        # A pull request reads the cache and never writes it.
        save-if: ${{ github.ref == 'refs/heads/main' }}
