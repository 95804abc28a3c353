fn main() -> std::process::ExitCode {
    airlock_runtime::main(airlock_config::Role::Broker, airlock_broker::serve)
}
