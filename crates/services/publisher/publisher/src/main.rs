fn main() -> std::process::ExitCode {
    match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [mode, config] if mode == "set-up" => airlock_publisher::set_up(config.as_ref()),
        _ => airlock_runtime::main(airlock_config::Role::Publisher, airlock_publisher::serve),
    }
}
