fn main() -> std::process::ExitCode {
    airlock_runtime::main(airlock_config::Role::SandboxRunner, airlock_sandbox_runner::serve)
}
