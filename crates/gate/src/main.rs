fn main() -> std::process::ExitCode {
    airlock_service::main(airlock_config::Role::Gate, airlock_gate::serve)
}
