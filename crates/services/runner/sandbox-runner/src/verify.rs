//! Runs the profile's verify commands on a proposed tree.
//!
//! They run in a fresh sandbox that holds only the base and the bundle, so that nothing the model
//! did to ignored files, to `/tmp` or to `.git` can make them pass.

use std::collections::HashMap;

use airlock_domain::{Digest, text};
use airlock_proto::Fault;
use airlock_proto::v1::{Verification, VerificationOutcome};
use airlock_sandbox::{Bundle, Outcome, Sandbox};

use crate::environment::VerifyCommand;
use crate::factory::SandboxFactory;
use crate::{calls, faults, notes};

const MAX_OUTPUT_BYTES: usize = 8 << 10;

type Argv = Vec<String>;

/// Remembers its results for the length of a session.
#[derive(Default)]
pub(crate) struct Verifier {
    /// By the digest of the bundle, which the same tree always yields. The tree's own id is only
    /// the sandbox's claim.
    results: HashMap<(Digest, Argv), Verification>,
    passes_on_base: HashMap<Argv, bool>,
}

impl Verifier {
    /// `bundle` is the last that `origin` made.
    pub(crate) async fn verify(
        &mut self,
        factory: &SandboxFactory<'_>,
        grant: &str,
        origin: &Sandbox,
        bundle: &Bundle,
    ) -> Result<Vec<Verification>, Fault> {
        let commands = factory.verify_commands()?;
        // A merge may break anything that either side touched.
        let is_merge = factory.grant.merged_commit.is_some();
        let changed = match !is_merge && commands.iter().any(|verify| verify.paths.is_some()) {
            true => origin.changed_paths().await.map_err(faults::of_sandbox)?,
            false => None,
        };
        let digest = Digest::of(&bundle.bytes);
        let key = |argv: &Argv| (digest.clone(), argv.clone());
        let due = due(&commands, changed.as_deref());
        let unknown: Vec<_> =
            due.iter().copied().filter(|argv| !self.results.contains_key(&key(argv))).collect();
        if !unknown.is_empty() {
            let found = self.run_all(factory, grant, bundle, &unknown).await?;
            self.results.extend(found.into_iter().map(|result| (key(&result.argv), result)));
        }
        Ok(due.into_iter().filter_map(|argv| self.results.get(&key(argv)).cloned()).collect())
    }

    async fn run_all(
        &mut self,
        factory: &SandboxFactory<'_>,
        grant: &str,
        bundle: &Bundle,
        commands: &[&Argv],
    ) -> Result<Vec<Verification>, Fault> {
        let (proposed, mut source) = factory.start_and_fetch(grant).await?;
        source.load_into(&proposed).await?;
        proposed.restore(&bundle.bytes[..]).await.map_err(faults::of_sandbox)?;
        let problems = factory.provision(&proposed).await?;
        let causes: String = problems.iter().map(|it| notes::about_problem(it) + "\n\n").collect();
        let mut results = Vec::new();
        for argv in commands {
            let mut result = run_up_to_twice(factory, &proposed, argv).await?;
            if has_failed(&result) {
                result.output.insert_str(0, &causes);
            }
            results.push(result);
        }
        drop(proposed);

        // A command may build on what an earlier one left, so the base gets the same sequence.
        let is_unexplained = |result: &Verification| {
            has_failed(result) && !self.passes_on_base.contains_key(&result.argv)
        };
        if let Some(last) = results.iter().rposition(is_unexplained) {
            let (base, _) = factory.fresh(&mut source, None).await?;
            for argv in &commands[..=last] {
                let passes = run(factory, &base, argv).await?.ok;
                self.passes_on_base.insert(argv.to_vec(), passes);
            }
        }
        for result in results.iter_mut().filter(|result| has_failed(result)) {
            if self.passes_on_base.get(&result.argv) == Some(&false) {
                result.set_outcome(VerificationOutcome::FailedBefore);
            }
        }
        Ok(results)
    }
}

/// Where the changed files are not known, every command is due.
fn due<'a>(commands: &'a [VerifyCommand], changed: Option<&[String]>) -> Vec<&'a Argv> {
    let is_due = |verify: &&VerifyCommand| match (&verify.paths, changed) {
        (Some(scope), Some(changed)) => {
            changed.iter().any(|path| scope.contains(&path.as_str().into()))
        }
        _ => true,
    };
    commands.iter().filter(is_due).map(|verify| &verify.run).collect()
}

fn has_failed(result: &Verification) -> bool {
    result.outcome() == VerificationOutcome::Failed
}

async fn run_up_to_twice(
    factory: &SandboxFactory<'_>,
    sandbox: &Sandbox,
    argv: &Argv,
) -> Result<Verification, Fault> {
    let first = run(factory, sandbox, argv).await?;
    let (outcome, output) = if first.ok {
        (VerificationOutcome::Passed, "")
    } else if run(factory, sandbox, argv).await?.ok {
        (VerificationOutcome::Flaky, &*first.output)
    } else {
        (VerificationOutcome::Failed, &*first.output)
    };
    let output = text::both_ends(output, MAX_OUTPUT_BYTES);
    Ok(Verification { argv: argv.clone(), outcome: outcome.into(), output })
}

async fn run(
    factory: &SandboxFactory<'_>,
    sandbox: &Sandbox,
    argv: &Argv,
) -> Result<Outcome, Fault> {
    calls::run(sandbox, argv, factory.grant.command_time).await
}
