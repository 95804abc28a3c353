# Compiles the binaries, for a machine that has Docker and no Rust. deploy/build-image uses it.
FROM rust:1-trixie

WORKDIR /source
COPY . .
RUN cargo build --release --locked --workspace --bins \
 && mkdir /binaries \
 && find target/release -maxdepth 1 -type f -executable -name 'airlock*' -exec cp {} /binaries \; \
 && rm -rf target
