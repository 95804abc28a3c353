//! Runs every rule over the changes.

use std::collections::BTreeMap;

use crate::{
    Change, DependencyChange, Finding, Judgement, Level, Mode, PathScope, RepoPath, Rule, Settings,
    Stats, Surroundings, Verdict, dependencies, hidden, protected,
};

/// Beyond this many, a rule's findings are only counted.
const MAX_FINDINGS_PER_RULE: usize = 50;

const CONTENT_RULES: [Rule; 5] = [
    Rule::Secret,
    Rule::BidiCharacter,
    Rule::InvisibleCharacter,
    Rule::FloatingDependency,
    Rule::UnreadableManifest,
];

/// Judges `changes`. With a `scope`, every changed path must be inside it.
pub fn judge(changes: &[Change], settings: &Settings, scope: Option<&PathScope>) -> Judgement {
    judge_among(changes, None, settings, scope)
}

/// As [`judge`]. With `surroundings`, the rules that need them run too.
pub fn judge_among(
    changes: &[Change],
    surroundings: Option<&Surroundings>,
    settings: &Settings,
    scope: Option<&PathScope>,
) -> Judgement {
    let mut report = Report { settings, findings: Vec::new(), counts: BTreeMap::new() };
    let stats = measure(changes);
    report.check_size(&stats);
    // Reading content is slow, and pointless once the change is refused.
    let skip_content = report.counts.contains_key(&(Rule::TooManyBytes, Level::Refuse));
    let mut dependencies = Vec::new();
    for change in changes {
        report.check_protection(&change.path);
        report.check_name(change, scope);
        report.check_kind(change);
        if !skip_content {
            report.check_secrets(change);
            report.check_characters(change);
            dependencies.extend(report.check_dependencies(change));
        }
    }
    if let Some(surroundings) = surroundings {
        report.check_surroundings(changes, surroundings);
    }

    let findings = report.into_findings();
    let in_force = |rule: &Rule| {
        let skipped = skip_content && CONTENT_RULES.contains(rule);
        !skipped
            && !rule.is_about_bundle()
            // Only publisher knows of a merge.
            && *rule != Rule::ConflictMarker
            && (surroundings.is_some() || !matches!(rule, Rule::NameCollision | Rule::LfsContent))
            && settings.levels.of(*rule) != Level::Allow
            && (*rule != Rule::OutOfScope || scope.is_some())
    };
    let found_nothing = |rule: &Rule| findings.iter().all(|finding| finding.rule != *rule);
    let passed = Rule::ALL.iter().copied().filter(in_force).filter(found_nothing).collect();
    let strictest = findings.iter().map(|finding| finding.level).max();
    let verdict = strictest.map_or(Verdict::Pass, Verdict::from);
    Judgement { verdict, findings, stats, dependencies, passed }
}

fn measure(changes: &[Change]) -> Stats {
    let mut stats = Stats::default();
    for change in changes {
        let (added, removed) = change.line_counts();
        stats.files += 1;
        stats.added_lines += added;
        stats.removed_lines += removed;
        stats.added_bytes += change.added_bytes();
        if protected::is_lock_file(&change.path.folded()) {
            stats.lock_file_lines += added + removed;
        }
    }
    stats
}

struct Report<'a> {
    settings: &'a Settings,
    findings: Vec<Finding>,
    counts: BTreeMap<(Rule, Level), usize>,
}

impl Report<'_> {
    fn add(&mut self, rule: Rule, path: Option<&RepoPath>, message: &str) {
        self.add_at(self.settings.levels.of(rule), rule, path, message);
    }

    fn add_at(&mut self, level: Level, rule: Rule, path: Option<&RepoPath>, message: &str) {
        if level == Level::Allow {
            return;
        }
        let count = self.counts.entry((rule, level)).or_default();
        *count += 1;
        if *count <= MAX_FINDINGS_PER_RULE {
            self.findings.push(Finding::new(rule, level, path, message));
        }
    }

    fn into_findings(mut self) -> Vec<Finding> {
        for ((rule, level), count) in self.counts {
            if count > MAX_FINDINGS_PER_RULE {
                let message = format!("{} more are not listed.", count - MAX_FINDINGS_PER_RULE);
                self.findings.push(Finding::new(rule, level, None, &message));
            }
        }
        self.findings.sort_by_key(|finding| (std::cmp::Reverse(finding.level), finding.rule));
        self.findings
    }

    fn check_size(&mut self, stats: &Stats) {
        if stats.files == 0 {
            let message =
                "Nothing differs from the base. Make a change, or say why none is needed.";
            self.add(Rule::EmptyChange, None, message);
        }
        let lines = stats.added_lines + stats.removed_lines - stats.lock_file_lines;
        for (rule, found, limit, what) in [
            (Rule::TooManyFiles, stats.files, self.settings.max_files, "files changed"),
            (Rule::TooManyLines, lines, self.settings.max_lines, "lines changed"),
            (Rule::TooManyBytes, stats.added_bytes, self.settings.max_bytes, "bytes added"),
        ] {
            if found > limit {
                let message = format!(
                    "{found} {what}, and the limit is {limit}. Leave out generated files and \
                     unrelated edits, or split the work."
                );
                self.add(rule, None, &message);
            }
        }
    }

    fn check_protection(&mut self, path: &RepoPath) {
        let folded = path.folded();
        if protected::is_git_directory(&folded) {
            let message = "Some systems take this name for git's own folder. Remove or rename it.";
            self.add(Rule::GitDirectory, Some(path), message);
        }
        if protected::is_github_directory(&folded) {
            let message = "Nothing under .github/ may change, whatever the configuration says. \
                           Undo this change, and describe it for a maintainer to make.";
            return self.add_at(Level::Refuse, Rule::ProtectedPath, Some(path), message);
        }

        let Settings { refuse_paths, hold_paths, allow_paths, .. } = self.settings;
        let built_in = !allow_paths.contains(path);
        let refused = (refuse_paths.contains(path).then_some("a path in refuse_paths"))
            .or(protected::refused_as(&folded).filter(|_| built_in));
        if let Some(what) = refused {
            let message = format!(
                "This is protected as {what}. Undo this change, and describe it for a maintainer \
                 to make."
            );
            self.add(Rule::ProtectedPath, Some(path), &message);
        }
        let held = (hold_paths.contains(path).then_some("a path in hold_paths"))
            .or(protected::held_as(&folded).filter(|_| built_in));
        if let Some(what) = held {
            let message = format!("A change to {what} needs a person's approval.");
            self.add(Rule::HeldPath, Some(path), &message);
        }
    }

    fn check_name(&mut self, change: &Change, scope: Option<&PathScope>) {
        let path = &change.path;
        if change.old.is_none() && hidden::is_deceptive_path(path) {
            let message = "The name has a backslash, a trailing dot or space, an unprintable \
                           character or bytes that are not UTF-8. Choose a plain name.";
            self.add(Rule::UnsafePath, Some(path), message);
        }
        if let Some(scope) = scope.filter(|scope| !scope.contains(path)) {
            let allowed = scope.patterns().join(", ");
            let message = format!("Undo this change: the task may only touch [{allowed}].");
            self.add(Rule::OutOfScope, Some(path), &message);
        }
    }

    fn check_surroundings(&mut self, changes: &[Change], surroundings: &Surroundings) {
        for (path, rival) in surroundings.collisions() {
            let message = format!(
                "The name differs from {rival} only in case or Unicode form, so macOS and Windows \
                 cannot check out both. Use that name, or choose another."
            );
            self.add(Rule::NameCollision, Some(path), &message);
        }
        for change in changes.iter().filter(|change| surroundings.bypasses_lfs(change)) {
            let message = ".gitattributes keeps this path in Git LFS, to which Airlock cannot \
                           upload. Use a path that it does not cover, or leave the file to a \
                           maintainer.";
            self.add(Rule::LfsContent, Some(&change.path), message);
        }
    }

    fn check_kind(&mut self, change: &Change) {
        let path = Some(&change.path);
        let (old, new) = change.modes();
        if change.is_binary() {
            let message = "Binary content cannot be reviewed. Remove the file or restore it.";
            self.add(Rule::BinaryFile, path, message);
        }
        if new == Some(Mode::Symlink) {
            let message = "A symbolic link can point anywhere. Use an ordinary file.";
            self.add(Rule::Symlink, path, message);
        }
        if old == Some(Mode::Submodule) || new == Some(Mode::Submodule) {
            let message = "A submodule's code is not in the diff. Undo this change.";
            self.add(Rule::Submodule, path, message);
        }
        if new == Some(Mode::Executable) && old != new {
            let message = "The file becomes executable. Run chmod -x on it unless it has to be.";
            self.add(Rule::NewExecutable, path, message);
        }
    }

    fn check_secrets(&mut self, change: &Change) {
        let mut add = |place: &str, kind: &str| {
            let message = format!(
                "{place} has what looks like a credential ({kind}). Remove it, and revoke it if \
                 it is real. In examples, use an obvious placeholder."
            );
            self.add(Rule::Secret, Some(&change.path), &message);
        };
        if change.old.is_none() {
            for found in airlock_redact::find(&change.path.to_string()) {
                add("The name", found.kind);
            }
        }
        // As one text, because a private key spans lines.
        let (mut text, mut ends) = (String::new(), Vec::new());
        for line in &change.added {
            text.extend([&line.text, "\n"]);
            ends.push(text.len());
        }
        for found in airlock_redact::find(&text) {
            let line = change.added.get(ends.partition_point(|&end| end <= found.range.start));
            add(&format!("Line {}", line.map_or(0, |line| line.number)), found.kind);
        }
    }

    fn check_characters(&mut self, change: &Change) {
        if change.is_binary() {
            return;
        }
        let prose = hidden::is_prose(&change.path.folded());
        let mut first_of_each = BTreeMap::new();
        for line in &change.added {
            for c in hidden::in_line(line, prose) {
                first_of_each.entry(hidden::rule_for(c)).or_insert((line.number, c));
            }
        }
        for (rule, (line, c)) in first_of_each {
            let message = format!(
                "Line {line} has U+{:04X}, which makes the text differ from what a reviewer sees. \
                 Remove it and any like it, or write it as an escape sequence.",
                u32::from(c)
            );
            self.add(rule, Some(&change.path), &message);
        }
    }

    fn check_dependencies(&mut self, change: &Change) -> Vec<DependencyChange> {
        let path = Some(&change.path);
        let Ok(changes) = dependencies::compare(change) else {
            let message = "The manifest cannot be parsed, so its dependencies were not checked. \
                           Fix its syntax.";
            self.add(Rule::UnreadableManifest, path, message);
            return Vec::new();
        };
        for dependency in changes.iter().filter(|dependency| dependency.newly_floating) {
            let message = format!(
                "{} can now resolve to versions that nobody reviewed ({}). Keep an existing pin; \
                 otherwise give a version with an upper bound, or a commit.",
                dependency.name,
                dependency.new.as_deref().unwrap_or_default(),
            );
            self.add(Rule::FloatingDependency, path, &message);
        }
        changes
    }
}
