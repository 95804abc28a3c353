//! Dependencies that only a `setup.py` knows.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::python::Requirement;

const MAX_PACKAGES: usize = 64;
const MAX_REQUIREMENTS: usize = 1000;

/// The repository's own code wrote this, and it goes to a sandbox that can download. So it holds
/// only names, versions and markers: no URL, path or option.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Discovered {
    by_folder: BTreeMap<String, Setup>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(crate) struct Setup {
    folder: String,
    pub(crate) name: Option<String>,
    pub(crate) requires: Vec<String>,
    pub(crate) builds_with: Vec<String>,
    pub(crate) extras: BTreeMap<String, Vec<String>>,
    /// How many requirements were not plain.
    #[serde(skip)]
    pub(crate) refused: usize,
}

impl Discovered {
    /// Reads the output of the steps of [`Plan::discovery`](crate::Plan::discovery).
    pub fn parse(output: &str) -> Self {
        let lines = output.lines().filter_map(|line| line.strip_prefix("airlock-discovered: "));
        let setups = lines.filter_map(|json| serde_json::from_str::<Setup>(json).ok());
        let checked =
            setups.take(MAX_PACKAGES).map(|setup| (setup.folder.clone(), setup.checked()));
        Self { by_folder: checked.collect() }
    }

    pub(crate) fn of(&self, folder: &str) -> Option<&Setup> {
        self.by_folder.get(folder)
    }
}

impl Setup {
    fn checked(mut self) -> Self {
        let is_plain = |line: &String| Requirement::parse(line).is_some_and(|it| it.is_plain());
        self.name = self.name.filter(is_plain);
        let mut room = MAX_REQUIREMENTS;
        for list in
            [&mut self.requires, &mut self.builds_with].into_iter().chain(self.extras.values_mut())
        {
            let before = list.len();
            list.retain(is_plain);
            list.truncate(room);
            room -= list.len();
            self.refused += before - list.len();
        }
        self
    }
}
