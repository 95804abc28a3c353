//! One requirement, checked so that it can be a line of a file that an installer reads.

use std::fmt;
use std::str::FromStr;

use pep440_rs::VersionSpecifiers;

const MAX_NAME_BYTES: usize = 100;
const MAX_PART_BYTES: usize = 1000;

/// It can name no local path and no option.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Requirement {
    name: String,
    extras: Vec<String>,
    version: Version,
    marker: String,
    hashes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Version {
    Range(VersionSpecifiers),
    Url(String),
}

impl Requirement {
    /// PEP 508, and pip's `--hash`.
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let mut parts = line.split("--hash");
        let text = parts.next()?.trim();
        let hashes =
            parts.map(|it| it.trim_matches([' ', '\t', '=']).to_owned()).collect::<Vec<_>>();
        let (text, marker) = text.split_once(';').unwrap_or((text, ""));
        let (name, rest) = text.split_at(text.find(|c| !is_name_char(c)).unwrap_or(text.len()));
        let (extras, rest) = match rest.trim_start().strip_prefix('[') {
            Some(inner) => inner.split_once(']')?,
            None => ("", rest),
        };
        let version = match rest.trim().strip_prefix('@').map(str::trim) {
            Some(url) => Version::Url(is_url(url).then(|| url.to_owned())?),
            None => {
                let range = rest.trim_matches([' ', '\t', '(', ')', ',']);
                Version::Range(VersionSpecifiers::from_str(range).ok()?)
            }
        };
        let extras = names(extras);
        let is_hash = |it: &String| it.chars().all(|c| c.is_ascii_alphanumeric() || c == ':');
        let is_valid = is_name(name)
            && rest.len() <= MAX_PART_BYTES
            && extras.iter().all(|extra| is_name(extra))
            && is_marker(marker)
            && hashes.iter().all(is_hash);
        let marker = marker.trim().to_owned();
        is_valid.then(|| Self { name: normalise(name), extras, version, marker, hashes })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn extras(&self) -> &[String] {
        &self.extras
    }

    pub(crate) fn marker(&self) -> &str {
        &self.marker
    }

    /// Whether it comes from an index, by name and version alone.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.version, Version::Range(_)) && self.hashes.is_empty()
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if !self.extras.is_empty() {
            write!(f, "[{}]", self.extras.join(","))?;
        }
        match &self.version {
            Version::Range(range) => write!(f, "{range}")?,
            Version::Url(url) => write!(f, " @ {url}")?,
        }
        if !self.marker.is_empty() {
            write!(f, " ; {}", self.marker)?;
        }
        self.hashes.iter().try_for_each(|hash| write!(f, " --hash={hash}"))
    }
}

/// The form in which the names of packages, extras and groups are compared.
pub(super) fn normalise(name: &str) -> String {
    let words: Vec<_> = name.trim().split(['-', '_', '.']).filter(|it| !it.is_empty()).collect();
    words.join("-").to_ascii_lowercase()
}

/// The names in a list such as `a, b`.
pub(super) fn names(list: &str) -> Vec<String> {
    list.split([',', ' ', '\n']).map(normalise).filter(|it| !it.is_empty()).collect()
}

/// HTTPS, with no password.
pub(super) fn is_url(url: &str) -> bool {
    let rest = url.strip_prefix("git+").unwrap_or(url).strip_prefix("https://");
    rest.is_some_and(|rest| rest.split('/').next().is_some_and(|host| !host.contains('@')))
        && url.chars().all(|c| c.is_ascii_graphic() && !"$\\\"".contains(c))
}

pub(super) fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(is_name_char)
        // An installer would take these for files.
        && ![".whl", ".zip", ".gz", ".tgz", ".tar", ".bz2", ".xz"].iter().any(|it| name.ends_with(it))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

fn is_marker(marker: &str) -> bool {
    marker.len() <= MAX_PART_BYTES
        && marker.chars().all(|c| is_name_char(c) || " '\"()<>=!~*,".contains(c))
        && !marker.split(' ').any(|word| word.starts_with('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_is_written_in_one_form() {
        for (line, expected) in [
            ("Flask_Login", "flask-login"),
            ("a [x, Y] (>=1.0,<2)", "a[x,y]>=1.0, <2"),
            ("a~=1.4;python_version<'3.9'", "a~=1.4 ; python_version<'3.9'"),
            ("a==1 --hash=sha256:ab  --hash sha256:cd", "a==1 --hash=sha256:ab --hash=sha256:cd"),
            ("a@git+https://git.example/a@v1", "a @ git+https://git.example/a@v1"),
        ] {
            assert_eq!(Requirement::parse(line).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn a_requirement_names_no_option_and_no_file() {
        for line in [
            "--no-binary :all:",
            "a==1 --config-settings=x=y",
            "a ; os_name == 'posix' --no-binary a",
            "a\n--no-binary a",
            "a==1 --hash=sha256:ab --no-binary a",
            "a @ file:///workspace",
            "a @ git+ssh://git.example/a",
            "a @ https://me:secret@git.example/a.zip",
            "./a",
            "a.tar.gz",
        ] {
            assert_eq!(Requirement::parse(line), None, "{line}");
        }
    }
}
