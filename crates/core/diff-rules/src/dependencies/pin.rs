//! How tightly a version requirement pins a dependency.

/// From the tightest to the loosest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pin {
    /// Decided in another place: a local path, the workspace, a variable.
    Elsewhere,
    Exact,
    /// A range with an upper bound.
    Bounded,
    /// Any version, including future ones.
    Unbounded,
    /// A git branch or a URL, whose content can change without any release.
    Moving,
}

impl Pin {
    /// Whether going from `before` to this allows versions that were excluded.
    pub(super) fn loosens(self, before: Option<Self>) -> bool {
        self > before.filter(|&pin| pin != Self::Elsewhere).unwrap_or(Self::Bounded)
    }

    /// Reads the operators of npm, Composer, PEP 440, Poetry and RubyGems, where `1.2.3` is exact.
    pub(super) fn of_range(range: &str) -> Self {
        Self::of_alternatives(range, Self::Exact)
    }

    /// Reads Cargo's operators, where `1.2.3` means `^1.2.3`.
    pub(super) fn of_caret_range(range: &str) -> Self {
        Self::of_alternatives(range, Self::Bounded)
    }

    fn of_alternatives(range: &str, bare: Self) -> Self {
        let alternatives = range.replace("||", "|");
        let pins = alternatives.split('|').map(|all| Self::of_comparisons(all, bare));
        pins.max().unwrap_or(Self::Unbounded)
    }

    /// All the comparisons must hold, so the tightest decides.
    fn of_comparisons(mut rest: &str, bare: Self) -> Self {
        let is_operator = |c: char| "<>=!~^".contains(c);
        let is_separator = |c: char| c == ',' || c.is_whitespace();
        if let Some((_, upper)) = rest.split_once(" - ") {
            return Self::of_comparison("<=", upper.trim(), bare);
        }
        let mut tightest = Self::Unbounded;
        loop {
            rest = rest.trim_start_matches(is_separator);
            if rest.is_empty() {
                return tightest;
            }
            let (operator, tail) = split_where(rest, |c| !is_operator(c));
            let (version, tail) = split_where(tail.trim_start(), is_separator);
            tightest = tightest.min(Self::of_comparison(operator, version, bare));
            rest = tail;
        }
    }

    fn of_comparison(operator: &str, version: &str, bare: Self) -> Self {
        let is_partial = version.split('.').any(|part| matches!(part, "*" | "x" | "X"));
        let is_whole = !is_partial && version.split('.').count() >= 3;
        match operator {
            _ if !is_version(version) => Self::Unbounded,
            "==" | "===" if !is_partial => Self::Exact,
            "=" if is_whole => Self::Exact,
            "" if is_whole => bare,
            "" | "=" | "==" | "^" | "~" | "~=" | "~>" | "<" | "<=" => Self::Bounded,
            _ => Self::Unbounded,
        }
    }

    /// Reads Maven's and NuGet's intervals, and Gradle's `1.+`.
    pub(super) fn of_interval(version: &str) -> Self {
        let version = version.trim();
        if version.is_empty() || version.starts_with('$') {
            Self::Elsewhere
        } else if version.starts_with(['[', '(', ']']) {
            match version.rsplit_once(',') {
                Some((_, upper)) if is_version(upper.trim()) => Self::Bounded,
                Some(_) => Self::Unbounded,
                None => Self::Exact,
            }
        } else if version.ends_with("-SNAPSHOT") {
            Self::Moving
        } else if !version.contains(|c: char| c.is_ascii_digit()) {
            Self::Unbounded
        } else if version.contains('*') || version.ends_with('+') {
            Self::Bounded
        } else {
            Self::Exact
        }
    }

    /// A commit or a release tag is a pin. Any other name, or none, is taken for a branch.
    pub(super) fn of_git_ref(name: Option<&str>) -> Self {
        let is_commit = |name: &str| name.len() >= 7 && name.bytes().all(|b| b.is_ascii_hexdigit());
        let is_release = |name: &str| {
            let version = name.trim_start_matches(|c: char| !c.is_ascii_digit());
            version.split('.').skip(1).any(is_version) && !version.ends_with(".x")
        };
        match name {
            Some(name) if is_commit(name) || is_release(name) => Self::Exact,
            _ => Self::Moving,
        }
    }

    /// A git URL with `#ref` or `@ref`, or an archive that has a hash or a version in its name.
    pub(super) fn of_url(url: &str) -> Self {
        let (address, fragment) = url.split_once('#').unwrap_or((url, ""));
        if address.starts_with("file:") {
            return Self::Elsewhere;
        }
        if fragment.contains("sha256=") {
            return Self::Exact;
        }
        let last = address.rsplit('/').next().unwrap_or(address);
        let archive = [".tgz", ".tar.gz", ".zip", ".whl"].iter().find_map(|e| last.strip_suffix(e));
        let after_at = last.split_once('@').map(|(_, name)| name);
        let fragment = Some(fragment).filter(|name| !name.is_empty() && !name.contains(['=', ':']));
        Self::of_git_ref(fragment.or(after_at).or(archive))
    }
}

pub(super) fn is_version(text: &str) -> bool {
    text.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
}

/// Splits before the first character that passes `test`, or at the end.
pub(super) fn split_where(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(test).unwrap_or(text.len()))
}
