fn main() -> std::process::ExitCode {
    airlock_cli::main()
}
