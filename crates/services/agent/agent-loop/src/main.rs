fn main() -> std::process::ExitCode {
    airlock_runtime::main(airlock_config::Role::AgentLoop, airlock_agent_loop::serve)
}
