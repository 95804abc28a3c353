fn main() -> std::process::ExitCode {
    airlock_service::main(airlock_config::Role::Ingest, airlock_ingest::serve)
}
