//! The fields at the top of a Markdown file. They look like YAML, but other agents take what a YAML
//! parser refuses, such as `description: Use when: …` and `applyTo: **/*.py`, and so people write it.

use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct FrontMatter(BTreeMap<String, String>);

impl FrontMatter {
    /// The fields, and the text after them.
    pub(super) fn split(text: &str) -> (Self, &str) {
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let mut lines = text.split_inclusive('\n');
        let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else {
            return (Self::default(), text);
        };
        let (mut fields, mut read) = (Vec::<(String, String)>::new(), first.len());
        for line in lines {
            read += line.len();
            if line.trim_end() == "---" {
                return (Self(fields.into_iter().collect()), text[read..].trim_start());
            }
            match (line.split_once(':'), fields.last_mut()) {
                _ if line.starts_with('#') => {}
                (Some((key, value)), _) if key.starts_with(char::is_alphabetic) => {
                    let value = value.trim();
                    let starts_a_block = value.len() <= 2 && value.starts_with(['>', '|']);
                    fields.push((
                        key.trim().to_owned(),
                        if starts_a_block { "" } else { value }.to_owned(),
                    ));
                }
                (_, Some((_, value))) => match line.trim().strip_prefix("- ") {
                    Some(item) if value.is_empty() => *value += item,
                    Some(item) => value.extend([", ", item]),
                    None => value.extend([" ", line.trim()]),
                },
                (_, None) => {}
            }
        }
        (Self::default(), text)
    }

    /// On one line, without the quotes or brackets around it. A list has commas between its items.
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        let value = self.0.get(key)?.trim();
        let within = |(open, close): (char, char)| {
            let (inner, after) = value.strip_prefix(open)?.rsplit_once(close)?;
            (after.is_empty() || after.trim_start().starts_with('#')).then_some(inner)
        };
        let inner = [('"', '"'), ('\'', '\''), ('[', ']')].into_iter().find_map(within);
        Some(inner.unwrap_or_else(|| value.split(" #").next().unwrap_or(value).trim_end()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_what_people_write() {
        let text = "\u{feff}--- \r\n# a: b\r\nname: 'pdf' # short\r\ndescription: >-\r\n  Use when: a\r\n  b\r\napplyTo:\r\n  - **/*.py\r\n  - b\r\n---\r\nBody\r\n";
        let (fields, body) = FrontMatter::split(text);
        let values = ["name", "description", "applyTo"].map(|key| fields.get(key).unwrap());
        assert_eq!((values, body), (["pdf", "Use when: a b", "**/*.py, b"], "Body\r\n"));
        assert_eq!(FrontMatter::split("---\nname: a\n").1, "---\nname: a\n");
    }
}
