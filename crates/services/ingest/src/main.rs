fn main() -> std::process::ExitCode {
    airlock_runtime::main(airlock_config::Role::Ingest, airlock_ingest::serve)
}
