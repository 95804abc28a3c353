fn main() -> std::process::ExitCode {
    airlock_service::main(airlock_config::Role::SandboxRunner, airlock_sandbox_runner::serve)
}
