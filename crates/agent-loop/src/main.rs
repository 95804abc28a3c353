fn main() -> std::process::ExitCode {
    airlock_service::main(airlock_config::Role::AgentLoop, airlock_agent_loop::serve)
}
