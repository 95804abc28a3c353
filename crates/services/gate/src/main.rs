fn main() -> std::process::ExitCode {
    airlock_runtime::main(airlock_config::Role::Gate, airlock_gate::serve)
}
