//! What an image is made of: a base with the operator's packages, and on it the environment's
//! layers. It holds none of the source.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt as _;
use std::path::Path;

use airlock_config::Build;
use airlock_domain::Digest;
use airlock_environment::{Plan, Record};
use airlock_sandbox::Layers;
use anyhow::{Result, ensure};
use serde_json::json;

const BASE: &str = include_str!("../../../../../sandbox-image/Dockerfile");
const POSTGRES: &str = include_str!("../../../../../sandbox-image/airlock-postgres");

/// The image that the environment is built in, and then added to.
pub(super) fn base(build: &Build) -> String {
    let mut text = match &build.from {
        Some(image) => format!("FROM {image}\nUSER root\n"),
        None => BASE.to_owned(),
    };
    if !build.packages.is_empty() {
        text += &format!(
            "RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes \
             --no-install-recommends {} && rm -rf /var/lib/apt/lists/*\n",
            build.packages.join(" ")
        );
    }
    text + "RUN [\"git\", \"--version\"]\n"
}

/// Changes whenever the settings, the recipes or what they read would give another image.
pub(super) fn digest(build: &Build, plan: &Plan) -> Digest {
    let fetches = [&plan.tools, &plan.deps].into_iter().flatten().map(|stage| &stage.digest);
    let others = [&plan.discovery, &plan.warm].into_iter().flatten().map(|stage| &stage.digest);
    let own = [base(build), prepare(plan), POSTGRES.to_owned(), build.scripts.join(" ")];
    Digest::of_fields(fetches.chain(others).map(Digest::to_string).chain(own))
}

/// Fills the build's context, and returns the Dockerfile that puts it on `base`.
pub(super) async fn finish(
    base: &str,
    plan: &Plan,
    layers: &Layers,
    record: &Record,
    context: &Path,
) -> Result<String> {
    let mut text = format!("FROM {base}\n");
    for (slot, layer) in layers {
        let name = format!("{}.tar", slot.name());
        io::copy(
            &mut layer.tar().await?.into_std().await,
            &mut File::create(context.join(&name))?,
        )?;
        text += &format!("ADD {name} {}/\n", slot.path());
    }
    for (name, content) in [
        ("prepare", &*prepare(plan)),
        ("image.json", &json!(record).to_string()),
        ("airlock-postgres", POSTGRES),
    ] {
        fs::write(context.join(name), content)?;
        fs::set_permissions(context.join(name), Permissions::from_mode(0o755))?;
    }
    text += "COPY prepare image.json /etc/airlock/\nCOPY airlock-postgres /usr/local/bin/\n";
    Ok(text + &variables(plan)?)
}

/// The script at [`Record::PREPARE`]. One project's failure does not stop the next one's step.
fn prepare(plan: &Plan) -> String {
    let quoted = |word: &String| format!("'{}'", word.replace('\'', r"'\''"));
    let lines = plan.prepare.iter().map(|step| {
        format!("{} || status=1\n", Vec::from_iter(step.argv().iter().map(quoted)).join(" "))
    });
    format!("#!/bin/sh\nstatus=0\n{}exit $status\n", String::from_iter(lines))
}

/// Values may hold the names of the repository's folders.
fn variables(plan: &Plan) -> Result<String> {
    let escaped = |value: &str| {
        ensure!(!value.contains(char::is_control), "an image cannot have the value {value:?}");
        Ok(value.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$"))
    };
    let mut pairs = Vec::new();
    for (name, value) in &plan.variables {
        pairs.push(format!("{name}=\"{}\"", escaped(value)?));
    }
    if !plan.path.is_empty() {
        pairs.push(format!("PATH=\"{}:$PATH\"", escaped(&plan.path.join(":"))?));
    }
    Ok(if pairs.is_empty() { String::new() } else { format!("ENV {}\n", pairs.join(" ")) })
}

#[cfg(test)]
mod tests {
    use airlock_environment::Step;

    use super::*;

    #[test]
    fn a_folder_s_name_is_never_read_as_code() {
        let with = |folder: &str| Plan { path: vec![folder.into()], ..Plan::default() };
        assert_eq!(variables(&with(r#"/a "$B\"#)).unwrap(), "ENV PATH=\"/a \\\"\\$B\\\\:$PATH\"\n");
        assert!(variables(&with("/a\nRUN true")).is_err());

        let word = "it's $(false)\n`false`";
        let step = |run: &[&str]| Step {
            name: String::new(),
            run: run.iter().map(ToString::to_string).collect(),
            folder: ".".into(),
        };
        let steps = vec![step(&["false"]), step(&["printf", "%s", word])];
        let script = prepare(&Plan { prepare: steps, ..Plan::default() });
        let ran = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!((ran.status.code(), &ran.stdout[..]), (Some(1), word.as_bytes()));
    }
}
