use std::path::PathBuf;

use airlock_audit::{Head, Signer, Verified, Verifier};
use airlock_command::context::Context;
use airlock_command::exit::{OrBadInput as _, Outcome, Status};
use airlock_command::humanize::count;
use airlock_command::output::{Page, bad, good, plain, warn};
use serde_json::{Value, json};

use super::reader::{self, Finding};

#[derive(clap::Args)]
pub struct Arguments {
    /// An export, consecutive exports from oldest to newest, or - for stdin
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Accept only this signer, from `audit.signers`; repeat it after a rotation
    #[arg(long = "key", value_name = "PUBLIC")]
    keys: Vec<Signer>,
    /// A head that the export must hold, as a pull request quotes it; may be repeated
    #[arg(long = "head", value_name = "HEAD")]
    heads: Vec<Head>,
}

pub fn run(Arguments { files, keys, heads }: Arguments, context: &Context) -> Outcome {
    let (pinned, anchored) = (!keys.is_empty(), !heads.is_empty());
    let verification = reader::verify(&files, Verifier::new(keys, heads), drop).or_bad_input()?;
    context.output.result(&document(&verification, pinned), |page| {
        write(page, &verification, pinned);
        if verification.is_ok() && !anchored {
            page.text("To rule out a cut-off tail, give --head from the newest pull request.");
        }
    })?;
    Ok(Status::fine_if(verification.is_ok()))
}

pub(super) fn document(verification: &Result<Verified, Finding>, pinned: bool) -> Value {
    match verification {
        Ok(verified) => json!({
            "verified": true,
            "count": verified.count(),
            "after": verified.after(),
            "head": verified.head(),
            "from": verified.times().map(|(first, _)| first),
            "to": verified.times().map(|(_, last)| last),
            "signers": verified.signers(),
            "pinned": pinned,
        }),
        Err(Finding { broken, place }) => json!({
            "verified": false,
            "record": broken.record,
            "problem": broken.to_string(),
            "file": place.as_ref().map(|(file, _)| file.display().to_string()),
            "line": place.as_ref().map(|(_, line)| line),
        }),
    }
}

pub(super) fn write(page: &mut Page, verification: &Result<Verified, Finding>, pinned: bool) {
    let verified = match verification {
        Ok(verified) => verified,
        Err(finding) => return page.line([bad("Broken:"), plain(finding)]),
    };
    let (after, head) = (verified.after(), verified.head());
    let Some((from, to)) = verified.times() else {
        return page.line([warn("0 records:"), plain(format!("nothing follows {after}."))]);
    };
    let range = format!("{} to {}", after.next_seq(), head.seq);
    let records = count(verified.count(), "record");
    page.line([good("Verified"), plain(format!("{records}, {range}, from {from} to {to}."))]);
    let follows = (after.seq > 0).then(|| ("Follows", format!("{after}, which is not here")));
    let signers = verified.signers().iter().map(|signer| ("Signer", signer.to_string()));
    let facts = follows.into_iter().chain([("Head", head.to_string())]).chain(signers);
    page.indented(|page| page.columns(facts.map(|(name, fact)| [plain(name), plain(fact)])));
    if !pinned {
        let advice = "anyone can sign a file. Give --key with each of `audit.signers`.";
        page.line([warn("The signer is unpinned:"), plain(advice)]);
    }
}
