//! Saves the model's files, and tells it what became of them.

use airlock_proto::v1::session_response::Instructions;
use serde_json::Value;

use super::ActiveRun;
use crate::file_warnings;
use crate::lease::Exit;
use crate::sandbox::Snapshot;

/// More than the toolbox lets run.
const MAX_SERVERS: usize = 16;

impl ActiveRun<'_> {
    /// Brings the files for the next checkpoint up to date.
    pub(super) async fn snapshot(&mut self) -> Result<(), Exit> {
        let (earlier, was_behind) = (self.sandbox.bundle().clone(), self.memory.files_behind);
        let note = match self.sandbox.snapshot().await? {
            Snapshot::Current(warnings) => {
                (self.memory.files_behind, self.memory.unsaved) =
                    (false, file_warnings::unsaved(&warnings));
                self.memory
                    .reported
                    .list_new(&warnings)
                    .map(|list| format!("About your files:\n{list}"))
            }
            Snapshot::Refused(why) => {
                self.memory.files_behind = true;
                (!was_behind).then(|| format!("Your files cannot be saved as they are. {why}"))
            }
            Snapshot::Lost => Some(self.loss()),
        };
        self.memory.notes.extend(note.map(|note| self.model.redact(&note)));
        self.report_lost_servers();
        if *self.sandbox.bundle() != earlier || (was_behind && !self.memory.files_behind) {
            self.memory.closing.refusal = None;
        }
        Ok(())
    }

    /// Says what went with a sandbox that broke. The files are now those of the last snapshot.
    pub(super) fn loss(&mut self) -> String {
        let extent = if std::mem::take(&mut self.memory.files_behind) {
            "you changed since your files could last be saved"
        } else {
            "the calls of your last turn changed"
        };
        let unsaved = file_warnings::lost(&std::mem::take(&mut self.memory.unsaved));
        format!(
            "The sandbox broke and was replaced. Whatever {extent} is lost, and so are ignored \
             files that were not staged. Check the files, and redo what is missing.{}",
            unsaved.map(|unsaved| format!("\n{unsaved}")).unwrap_or_default()
        )
    }

    /// Notes the server that a call has started or stopped, if it names one.
    pub(super) fn track_servers(&mut self, arguments: &Value, succeeded: bool) {
        self.report_lost_servers();
        let Some(name) = arguments["server"].as_str().filter(|name| !name.is_empty()) else {
            return;
        };
        if succeeded && arguments["argv"][0].is_null() {
            self.memory.servers.remove(name);
        } else if succeeded && self.memory.servers.len() < MAX_SERVERS {
            self.memory.servers.insert(name.to_owned());
        }
    }

    /// A checkpoint holds no process, so a new sandbox has no server.
    fn report_lost_servers(&mut self) {
        if self.sandbox.take_change_of_session() && !self.memory.servers.is_empty() {
            let names = Vec::from_iter(std::mem::take(&mut self.memory.servers)).join(", ");
            let note = format!(
                "The sandbox is a new one, so your servers are gone: {names}. Start those that you need."
            );
            self.memory.notes.push(self.model.redact(&note));
        }
    }

    /// Queues the instruction files that the model has not been given.
    pub(super) fn queue_instructions(&mut self, files: &[Instructions]) {
        let note = self.memory.instructions.add(files, &self.model.redactor());
        self.memory.notes.extend(note);
    }
}
