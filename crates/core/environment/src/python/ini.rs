//! `setup.cfg` and `tox.ini`, as Python's configparser reads them.

use std::collections::BTreeMap;

/// Each value is a list of lines.
#[derive(Default)]
pub(super) struct Ini(BTreeMap<String, BTreeMap<String, Vec<String>>>);

impl Ini {
    pub(super) fn parse(text: &str) -> Self {
        let mut ini = Self::default();
        let (mut section, mut key) = (String::new(), String::new());
        for line in text.lines() {
            let mut value = without_comment(line);
            if value.is_empty() || value.starts_with(';') {
                continue;
            }
            if !line.starts_with([' ', '\t']) {
                if let Some(name) = value.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
                    section = name.to_owned();
                    continue;
                }
                let Some((name, rest)) = value.split_once(['=', ':']) else { continue };
                (key, value) = (name.trim().replace('-', "_"), rest.trim());
            }
            let lines = ini.0.entry(section.clone()).or_default().entry(key.clone()).or_default();
            lines.extend((!value.is_empty()).then(|| value.to_owned()));
        }
        ini
    }

    pub(super) fn lines(&self, section: &str, key: &str) -> &[String] {
        self.0.get(section).and_then(|keys| keys.get(key)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn section(&self, name: &str) -> impl Iterator<Item = (&String, &Vec<String>)> {
        self.0.get(name).into_iter().flatten()
    }
}

/// A `#` within a word, as in a URL, starts no comment.
pub(super) fn without_comment(line: &str) -> &str {
    let starts_comment = |&(at, _): &(usize, &str)| at == 0 || line[..at].ends_with([' ', '\t']);
    line.match_indices('#').find(starts_comment).map_or(line, |(at, _)| &line[..at]).trim()
}
