use std::{fs, path::Path};

use crate::{
    Error, Process, Program, Signal,
    host::{self, START_TIMEOUT, STOP_GRACE},
};

/// A private `nats-server` on a loopback port.
pub struct Nats {
    program: Program,
    port: u16,
    process: Process,
}

impl Nats {
    /// Returns once it listens. `config` is the server's configuration less its address: the
    /// `authorization` block, and any other. Writes `nats.conf` and `nats.log` in `dir`.
    pub async fn start(dir: &Path, config: &str) -> Result<Self, Error> {
        let program = program(dir, config)?;
        let (port, process) = host::on_free_port(|port| launch(&program, port)).await?;
        Ok(Self { program, port, process })
    }

    /// Like [`Nats::start`], on a port that others know already.
    pub async fn start_on(dir: &Path, port: u16, config: &str) -> Result<Self, Error> {
        let program = program(dir, config)?;
        Ok(Self { process: launch(&program, port).await?, program, port })
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub async fn stop(&self) {
        self.process.stop(STOP_GRACE).await;
    }

    /// Stops it if it is running, and starts it again on the same port.
    pub async fn restart(&mut self) -> Result<(), Error> {
        self.stop().await;
        self.process = launch(&self.program, self.port).await?;
        Ok(())
    }
}

fn program(dir: &Path, config: &str) -> Result<Program, Error> {
    // Debian installs it where an ordinary user's PATH does not look.
    let folders = host::search_path().into_iter().chain(["/usr/sbin".into()]);
    let binary = host::folder_of("nats-server", "nats-server", folders)?.join("nats-server");

    let file = dir.join("nats.conf");
    fs::create_dir_all(dir).map_err(Error::at(dir))?;
    fs::write(&file, config).map_err(Error::at(&file))?;
    let program = Program::new("nats-server", binary, dir.join("nats.log"))
        .args(["--addr", "127.0.0.1", "--config"])
        .arg(file)
        .stop_signal(Signal::INT);
    Ok(program)
}

async fn launch(program: &Program, port: u16) -> Result<Process, Error> {
    let mut process = program.clone().args(["--port", &port.to_string()]).spawn()?;
    process.wait_for_line(START_TIMEOUT, |line| line.contains("Listening for client")).await?;
    Ok(process)
}
