//! Three-valued logic. Only a certain `No` makes a job unreachable.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tristate {
    No,
    Maybe,
    Yes,
}

impl Tristate {
    pub(crate) fn and(self, other: Self) -> Self {
        self.min(other)
    }

    pub(crate) fn or(self, other: Self) -> Self {
        self.max(other)
    }

    pub(crate) fn is_possible(self) -> bool {
        self != Self::No
    }
}

impl From<bool> for Tristate {
    fn from(certain: bool) -> Self {
        if certain { Self::Yes } else { Self::No }
    }
}

impl std::ops::Not for Tristate {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Maybe => Self::Maybe,
            Self::Yes => Self::No,
        }
    }
}
