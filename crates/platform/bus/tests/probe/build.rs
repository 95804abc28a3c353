fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=probe.proto");
    let files = protox::compile(["probe.proto"], ["."])?;
    Ok(tonic_prost_build::configure().bytes(".").build_transport(false).compile_fds(files)?)
}
