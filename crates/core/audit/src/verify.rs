//! Verifies an export a line at a time, in constant memory.

use airlock_domain::Digest;

use crate::{Head, Line, Record, Seal, Signer};

/// More than any installation rotates through, and a bound on what a file can make us keep.
const MAX_SIGNERS: usize = 1000;

/// The first record that cannot be trusted, and why.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("record {record} {flaw}")]
pub struct Broken {
    pub record: u64,
    pub flaw: Flaw,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("has no header before it")]
    NoHeader,
    #[error("is missing or out of place: record {found} stands where it should")]
    OutOfPlace { found: u64 },
    #[error("is missing or out of place: the seal that covers it comes too soon")]
    Missing,
    #[error("does not match its hash: it was changed or inserted")]
    Changed,
    #[error("starts a batch that has no seal")]
    Unsigned,
    #[error("starts a batch whose seal does not match: the seal or a record was rewritten")]
    BadSeal,
    #[error("starts a batch signed by {0}, which is not one of the given keys")]
    UnknownKey(Signer),
    #[error("starts a batch signed by yet another key, after {MAX_SIGNERS} others")]
    TooManyKeys,
    #[error("should start the next export, which instead follows {0}")]
    DoesNotJoin(Head),
    #[error("is missing: the log ends before the given head, record {0}, so its tail was cut off")]
    CutOff(u64),
    #[error("does not have the hash of the given head: this is another log, or a rewritten one")]
    OtherHead,
    #[error("is the given head, but comes before this export: add the earlier export")]
    BeforeStart,
}

impl Flaw {
    fn at<T>(self, record: u64) -> Result<T, Broken> {
        Err(Broken { record, flaw: self })
    }
}

/// A range of the log that is unbroken and fully signed. Only [`Verifier::finish`] makes one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verified {
    after: Head,
    head: Head,
    times: Option<(String, String)>,
    signers: Vec<Signer>,
}

impl Verified {
    /// The head before its first record.
    pub fn after(&self) -> &Head {
        &self.after
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn count(&self) -> u64 {
        self.head.seq - self.after.seq
    }

    /// The times of its first and last records.
    pub fn times(&self) -> Option<(&str, &str)> {
        self.times.as_ref().map(|(first, last)| (first.as_str(), last.as_str()))
    }

    /// In the order in which they first signed.
    pub fn signers(&self) -> &[Signer] {
        &self.signers
    }
}

pub struct Verifier {
    keys: Vec<Signer>,
    heads: Vec<Head>,
    /// `None` before the first header.
    progress: Option<Progress>,
}

struct Progress {
    read: Verified,
    first_unsealed: u64,
}

impl Verifier {
    /// With no `keys`, any signer is accepted. Each of `heads` must be among the records.
    pub fn new(keys: Vec<Signer>, heads: Vec<Head>) -> Self {
        Self { keys, heads, progress: None }
    }

    /// Takes the next line, of this export or of the one that follows it. Stop at the first error.
    pub fn read(&mut self, line: &Line) -> Result<(), Broken> {
        match (&mut self.progress, line) {
            (None, Line::Header { after, .. }) => {
                self.progress = Some(Progress::start(after)?);
                Ok(())
            }
            (None, Line::Record(record)) => Flaw::NoHeader.at(record.seq),
            (None, Line::Seal(seal)) => Flaw::NoHeader.at(seal.first),
            (Some(progress), Line::Header { after, .. }) => progress.join(after),
            (Some(progress), Line::Record(record)) => progress.record(record, &self.heads),
            (Some(progress), Line::Seal(seal)) => progress.seal(seal, &self.keys),
        }
    }

    pub fn finish(self) -> Result<Verified, Broken> {
        let Some(progress) = self.progress else { return Flaw::NoHeader.at(1) };
        progress.require_sealed()?;
        let read = progress.read;
        for head in &self.heads {
            // A header is not signed, so it is no evidence for the head that it names.
            if head.seq <= read.after.seq {
                return Flaw::BeforeStart.at(head.seq);
            }
            if head.seq > read.head.seq {
                return Flaw::CutOff(head.seq).at(read.head.next_seq());
            }
        }
        Ok(read)
    }
}

impl Progress {
    fn start(after: &Head) -> Result<Self, Broken> {
        if after.seq == 0 && *after != Head::origin() {
            return Flaw::DoesNotJoin(after.clone()).at(1);
        }
        let read = Verified {
            after: after.clone(),
            head: after.clone(),
            times: None,
            signers: Vec::new(),
        };
        Ok(Self { read, first_unsealed: after.next_seq() })
    }

    fn join(&self, after: &Head) -> Result<(), Broken> {
        self.require_sealed()?;
        if *after != self.read.head {
            return Flaw::DoesNotJoin(after.clone()).at(self.read.head.next_seq());
        }
        Ok(())
    }

    fn record(&mut self, record: &Record, heads: &[Head]) -> Result<(), Broken> {
        let next = self.read.head.next(&record.at, &record.event, &Digest::of(&record.details));
        if record.seq != next.seq {
            return Flaw::OutOfPlace { found: record.seq }.at(next.seq);
        }
        if record.hash != next.hash {
            return Flaw::Changed.at(next.seq);
        }
        if heads.iter().any(|head| head.seq == next.seq && head.hash != next.hash) {
            return Flaw::OtherHead.at(next.seq);
        }
        self.read.head = next;
        let (_, last) = self.read.times.get_or_insert_with(|| (record.at.clone(), String::new()));
        last.clone_from(&record.at);
        Ok(())
    }

    fn seal(&mut self, seal: &Seal, keys: &[Signer]) -> Result<(), Broken> {
        let (read, first) = (&mut self.read, self.first_unsealed);
        if !seal.has_valid_signature() {
            return Flaw::BadSeal.at(first);
        }
        if !keys.is_empty() && !keys.contains(&seal.key) {
            return Flaw::UnknownKey(seal.key).at(first);
        }
        if seal.head.seq > read.head.seq {
            return Flaw::Missing.at(read.head.next_seq());
        }
        if seal.first > first {
            return Flaw::Unsigned.at(first);
        }
        if seal.first != first || seal.head != read.head {
            return Flaw::BadSeal.at(first);
        }
        if !read.signers.contains(&seal.key) {
            if read.signers.len() == MAX_SIGNERS {
                return Flaw::TooManyKeys.at(first);
            }
            read.signers.push(seal.key);
        }
        self.first_unsealed = read.head.next_seq();
        Ok(())
    }

    fn require_sealed(&self) -> Result<(), Broken> {
        match self.read.head.seq < self.first_unsealed {
            true => Ok(()),
            false => Flaw::Unsigned.at(self.first_unsealed),
        }
    }
}
