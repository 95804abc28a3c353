//! Instructions that a model is given only when they apply: skills, and files for certain paths.

use airlock_diff_rules::PathScope;
use airlock_domain::text;
use airlock_markdown::inbound;
use airlock_sandbox::{Error, Instructions, Sandbox};

use super::front_matter::FrontMatter;

const SKILL_FOLDERS: [&str; 3] = [".github/skills/", ".claude/skills/", ".agents/skills/"];
const SCOPED_FOLDER: &str = ".github/instructions/";
/// What `read` is given in place of a path, before a skill's name.
pub(super) const SKILL: &str = "skill:";

const MAX_FILES: usize = 50;
const MAX_PATTERNS: usize = 32;
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 400;
const MAX_LIST_BYTES: usize = 4000;

#[derive(Default)]
pub(super) struct Optional {
    pub(super) skills: Vec<Skill>,
    pub(super) scoped: Vec<(PathScope, Instructions)>,
}

pub(super) struct Skill {
    pub(super) name: String,
    /// `None` for one that only a person may call for.
    description: Option<String>,
    pub(super) file: Instructions,
}

impl Optional {
    pub(super) async fn find(sandbox: &Sandbox) -> Result<Self, Error> {
        let folders = SKILL_FOLDERS.into_iter().chain([SCOPED_FOLDER]).map(str::to_owned);
        let entries = sandbox.tree(folders.collect()).await?;
        let (mut scoped, skills): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|path| path.starts_with(SCOPED_FOLDER));
        let inner: Vec<_> =
            scoped.iter().filter(|it| it.ends_with('/')).take(MAX_FILES).cloned().collect();
        if !inner.is_empty() {
            scoped.extend(sandbox.tree(inner).await?);
        }
        let mut found = Self::default();
        for path in scoped.into_iter().filter(|it| it.ends_with(".instructions.md")).take(MAX_FILES)
        {
            found.scoped.extend(sandbox.first_in_base(&[path]).await?.and_then(with_scope));
        }
        // An entry that is no folder may be a link to one.
        for folder in skills.iter().take(MAX_FILES) {
            let path = format!("{}/SKILL.md", folder.trim_end_matches('/'));
            let skill = sandbox.first_in_base(&[path]).await?.and_then(Skill::parse);
            let is_new = |skill: &Skill| found.skills.iter().all(|it| it.name != skill.name);
            found.skills.extend(skill.filter(is_new));
        }
        Ok(found)
    }

    /// For the first message. Once the list is long, the rest go by name alone.
    pub(super) fn about_skills(&self) -> Option<String> {
        let mut list = String::new();
        for Skill { name, description, .. } in &self.skills {
            let Some(description) = description else { continue };
            list += &match list.len() < MAX_LIST_BYTES {
                true => format!("{name}: {description}\n"),
                false => format!("{name}\n"),
            };
        }
        let intro = format!("If one of these skills fits, `read` the path `{SKILL}NAME` first:");
        (!list.is_empty())
            .then(|| format!("{intro}\n{}", inbound::quote("skills", list.trim_end())))
    }
}

impl Skill {
    fn parse(mut file: Instructions) -> Option<Self> {
        let (fields, body) = FrontMatter::split(&file.text);
        let folder = file.path.rsplit('/').nth(1)?;
        let is_a_name = |name: &&str| {
            (1..=MAX_NAME_BYTES).contains(&name.len())
                && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        };
        let name = fields.get("name").into_iter().chain([folder]).find(is_a_name)?.to_owned();
        let written = fields.get("description").or_else(|| body.lines().find(|it| !it.is_empty()));
        let visible = inbound::sanitize(written.unwrap_or_default());
        let line = visible.split_whitespace().collect::<Vec<_>>().join(" ");
        let description = (fields.get("disable-model-invocation") != Some("true"))
            .then(|| text::head(&line, MAX_DESCRIPTION_BYTES).to_owned());
        file.text = body.to_owned();
        Some(Self { name, description, file })
    }
}

/// `None` if the file names no paths, which leaves it to a person to call for.
fn with_scope(mut file: Instructions) -> Option<(PathScope, Instructions)> {
    let (fields, body) = FrontMatter::split(&file.text);
    let written = text::head(fields.get("applyTo")?, 2000);
    let mut depth = 0;
    let patterns = written.split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    let tidy = |pattern: &str| {
        let pattern = pattern.trim_matches(|c: char| c.is_whitespace() || "'\"".contains(c));
        match pattern.trim_start_matches("./").trim_matches('/') {
            path if path.contains('/') || path == "**" => path.to_owned(),
            name => format!("**/{name}"),
        }
    };
    let usable = patterns.take(MAX_PATTERNS).map(tidy).filter(|it| PathScope::new([it]).is_ok());
    let scope = PathScope::new(usable).ok()?;
    file.text = format!("For {}:\n\n{body}", scope.patterns().join(", "));
    Some((scope, file))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str, text: &str) -> Instructions {
        Instructions { path: path.into(), text: text.into(), truncated: false }
    }

    #[test]
    fn skills_are_listed_within_bounds_and_without_their_bodies() {
        let skill =
            |text: &str| Skill::parse(file(".claude/skills/folder/SKILL.md", text)).unwrap();
        let long = format!("---\nname: long\ndescription: {}\n---\nBODY", "x ".repeat(900));
        let mut skills = vec![
            skill("---\nname: two words\ndescription: Cuts.<!-- HIDDEN -->\n---\nBODY"),
            skill("---\nname: deploy\ndisable-model-invocation: true\n---\nBODY"),
        ];
        skills.extend((0..MAX_FILES).map(|_| skill(&long)));
        let list = Optional { skills, scoped: Vec::new() }.about_skills().unwrap();
        assert!(list.contains("\nfolder: Cuts.") && list.len() < MAX_LIST_BYTES + 1000, "{list}");
        assert!(!["BODY", "HIDDEN", "deploy"].iter().any(|word| list.contains(word)), "{list}");
    }

    #[test]
    fn a_scope_is_a_list_of_globs() {
        for written in ["\"*.{ts,tsx}, ./docs/**\"", "['*.{ts,tsx}', 'docs/**', '../x']"] {
            let text = format!("---\napplyTo: {written}\n---\nUse tabs.");
            let (scope, _) = with_scope(file("a", &text)).unwrap();
            assert_eq!(scope.patterns(), ["**/*.{ts,tsx}", "docs/**"]);
        }
        assert!(with_scope(file("a", "Use tabs.")).is_none());
    }
}
