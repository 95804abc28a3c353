//! The only way to stdout and stderr. Much of what we print was written by a stranger or a model,
//! so all text loses its control sequences here, and no command has to remember.

mod clean;
mod page;

use std::fmt::Display;
use std::io::{self, IsTerminal as _, Write as _};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;

pub use clean::lines as cleaned;
pub use page::{Page, Span, bad, bold, dim, good, plain, warn};

#[derive(Debug)]
pub struct Output {
    json: bool,
    printed_document: AtomicBool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, printed_document: AtomicBool::new(false) }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Prints a command's result, once: `document` for a program, or a page for a person.
    pub fn result(
        &self,
        document: &impl Serialize,
        write: impl FnOnce(&mut Page),
    ) -> io::Result<()> {
        if self.json { self.document(document) } else { self.live(write) }
    }

    /// Prints something as it happens: on stdout for a person, on stderr beside a JSON document.
    pub fn live(&self, write: impl FnOnce(&mut Page)) -> io::Result<()> {
        if self.json {
            to_stderr(write);
            return Ok(());
        }
        let mut page = Page::new(console::colors_enabled());
        write(&mut page);
        to_stdout(page.finish().as_bytes())
    }

    /// Prints data for another program: exactly, unless it goes to a terminal.
    pub fn data(&self, bytes: &[u8]) -> io::Result<()> {
        match io::stdout().is_terminal() {
            true => self.marked(&String::from_utf8_lossy(bytes)),
            false => to_stdout(bytes),
        }
    }

    /// Prints text under review, such as a diff, with a visible mark for each control character.
    pub fn marked(&self, text: &str) -> io::Result<()> {
        to_stdout(clean::marked(text).as_bytes())
    }

    /// Progress or advice, on stderr.
    pub fn note(&self, text: impl Display) {
        to_stderr(|page| page.text(text));
    }

    /// On stderr, with the cursor left after it.
    pub fn question(&self, text: &str) {
        _ = write!(io::stderr(), "{} ", clean::lines(text));
    }

    pub fn warning(&self, text: impl Display) {
        to_stderr(|page| page.line([warn("warning:"), plain(text)]));
    }

    pub fn error(&self, message: &str) {
        to_stderr(|page| page.line([bad("error:"), plain(message)]));
        if self.json && !self.printed_document.load(Ordering::Relaxed) {
            // The error is on stderr already, and there is nowhere to report another.
            _ = self.document(&serde_json::json!({ "error": message }));
        }
    }

    fn document(&self, document: &impl Serialize) -> io::Result<()> {
        let json = clean::json(&serde_json::to_string_pretty(document)?);
        self.printed_document.store(true, Ordering::Relaxed);
        to_stdout(format!("{json}\n").as_bytes())
    }
}

/// A reader such as `head` may leave early. That changes neither our work nor our exit status.
fn to_stdout(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

fn to_stderr(write: impl FnOnce(&mut Page)) {
    let mut page = Page::new(console::colors_enabled_stderr());
    write(&mut page);
    _ = io::stderr().write_all(page.finish().as_bytes());
}
