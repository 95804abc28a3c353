//! SWE-bench's two formats: its tasks, and the predictions that its harness takes.

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;

use airlock_command::files;
use airlock_command::humanize::count;
use airlock_command::output::Output;
use airlock_config::Error;
use airlock_domain::CommitId;
use anyhow::{Context as _, Result, ensure};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::git::Objects;
use crate::overlay::Overlay;
use crate::task::{Origin, Solution, Task};

/// One line of a data set. Its other fields, `hints_text` among them, are not read.
#[derive(Debug, Deserialize)]
struct Instance {
    instance_id: String,
    base_commit: CommitId,
    problem_statement: String,
    patch: Option<String>,
    test_patch: Option<String>,
    #[serde(rename = "FAIL_TO_PASS", default, deserialize_with = "test_names")]
    fail_to_pass: BTreeSet<String>,
    #[serde(rename = "PASS_TO_PASS", default, deserialize_with = "test_names")]
    pass_to_pass: BTreeSet<String>,
}

#[derive(Serialize)]
pub(crate) struct Prediction<'a> {
    pub(crate) instance_id: &'a str,
    pub(crate) model_name_or_path: &'a str,
    /// Empty if there was no pull request.
    pub(crate) model_patch: &'a str,
}

/// The published data sets have each list as a string of JSON.
fn test_names<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeSet<String>, D::Error> {
    let names = match Value::deserialize(input)? {
        Value::Null => Ok(BTreeSet::new()),
        Value::String(json) if json.trim().is_empty() => Ok(BTreeSet::new()),
        Value::String(json) => serde_json::from_str(&json),
        list => serde_json::from_value(list),
    };
    names.map_err(|_| D::Error::custom("FAIL_TO_PASS and PASS_TO_PASS must be lists of test names"))
}

/// Each instance with the number of its line.
fn parse(text: &str, path: &Path) -> Result<Vec<(usize, Instance)>, Error> {
    let (mut instances, mut ids) = (Vec::new(), BTreeSet::new());
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let mistake = |message: String| Error::new(path, Some(number), message);
        if line.trim_start().starts_with('[') {
            return Err(mistake("this is a JSON array: write one task on each line".to_owned()));
        }
        let instance: Instance =
            serde_json::from_str(line).map_err(|error| mistake(files::cause_in(line, &error)))?;
        if instance.problem_statement.trim().is_empty() {
            return Err(mistake("problem_statement is empty".to_owned()));
        } else if !ids.insert(instance.instance_id.clone()) {
            return Err(mistake(format!("{} is listed twice", instance.instance_id)));
        }
        instances.push((number, instance));
    }
    Ok(instances)
}

/// The file's tasks that belong to this repository.
pub(crate) async fn read(
    path: &Path,
    objects: &Objects,
    output: &Output,
) -> Result<VecDeque<Task>> {
    let (text, path) = (files::read(path)?, files::name(path));
    let (mut tasks, mut foreign) = (VecDeque::new(), 0);
    for (number, instance) in parse(&text, path)? {
        match instance.into_task(objects).await {
            Ok(Some(task)) => tasks.push_back(task),
            Ok(None) => foreign += 1,
            Err(error) => return Err(Error::new(path, Some(number), format!("{error:#}")).into()),
        }
    }
    ensure!(!tasks.is_empty(), "{} has no task whose base_commit is in --repo", path.display());
    if foreign > 0 {
        let left_out = count(foreign, "task");
        output.warning(format_args!("left out {left_out} whose base_commit is not in --repo"));
    }
    Ok(tasks)
}

impl Instance {
    async fn into_task(self, objects: &Objects) -> Result<Option<Task>> {
        let Ok(base_tree) = objects.tree_of(&self.base_commit).await else { return Ok(None) };
        let given = |patch: Option<String>| patch.filter(|patch| !patch.trim().is_empty());
        let mut solution = None;
        if let Some((patch, test_patch)) = given(self.patch).zip(given(self.test_patch)) {
            let tested = objects.with_patch(&base_tree, &test_patch).await;
            let tested = tested.context("test_patch does not apply")?;
            let reference =
                objects.with_patch(&tested, &patch).await.context("patch does not apply")?;
            let tests = objects.changes(&base_tree, &tested).await?.into_iter().map(|it| it.path);
            let overlay = Overlay { reference, tests: tests.collect() };
            solution = Some(Solution {
                listed_failing: self.fail_to_pass,
                listed_passing: self.pass_to_pass,
                ..Solution::new(objects, &base_tree, overlay).await?
            });
        }
        Ok(Some(Task {
            id: self.instance_id,
            commit: self.base_commit.clone(),
            base: self.base_commit,
            base_tree,
            request: self.problem_statement.trim().to_owned(),
            origin: Origin::TaskFile,
            solution,
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn line(id: &str, failing: Value) -> String {
        let commit = "a".repeat(40);
        json!({"instance_id": id, "base_commit": commit, "problem_statement": "Mend it.", "FAIL_TO_PASS": failing, "version": 1})
            .to_string()
    }

    #[test]
    fn a_list_of_tests_may_be_a_string_of_json() {
        let text =
            format!("{}\r\n\r\n{}\r\n", line("a", json!(["t"])), line("b", json!("[\"t\"]")));
        let read = parse(&text, "tasks.jsonl".as_ref()).unwrap();
        assert_eq!(Vec::from_iter(read.iter().map(|it| it.0)), [1, 3]);
        assert!(read.iter().all(|(_, it)| it.fail_to_pass == BTreeSet::from(["t".to_owned()])));
    }

    #[test]
    fn a_mistake_names_its_line() {
        for (second, expected) in [
            (line("b", json!("t")), "lists of test names"),
            (line("a", json!([])), "a is listed twice"),
            (r#"{"instance_id": "b"}"#.to_owned(), "missing field `base_commit`"),
            ("[]".to_owned(), "one task on each line"),
        ] {
            let text = format!("{}\n{second}", line("a", Value::Null));
            let error = parse(&text, "tasks.jsonl".as_ref()).unwrap_err().to_string();
            assert!(error.starts_with("tasks.jsonl:2: ") && error.contains(expected), "{error}");
        }
    }
}
