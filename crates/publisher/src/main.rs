fn main() -> std::process::ExitCode {
    airlock_service::main(airlock_config::Role::Publisher, airlock_publisher::serve)
}
