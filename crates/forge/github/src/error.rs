use airlock_domain::{BranchName, CommitId, ErrorCode, RepoId};
use chrono::{DateTime, Utc};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The message is a sentence for a person, and never holds a token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}.")]
    Settings(String),
    #[error("GitHub did not accept the App's credentials ({0}). Check the App's id and key.")]
    Unauthorized(String),
    #[error("The App is not installed on repository {0}. Install it there, or check the id.")]
    NotInstalled(RepoId),
    #[error("The App's installation is suspended. Whoever suspended it can resume it.")]
    Suspended,
    #[error(
        "The App lacks a permission ({needed}). Add it in the App's settings, then accept the \
         change on the installation."
    )]
    MissingPermission { needed: String },
    #[error("GitHub has nothing at {call}: it was deleted or moved, or the App may not see it.")]
    NotFound { call: String },
    #[error("GitHub's rate limit was reached. Calls resume at {}.", retry_at.format("%F %T UTC"))]
    RateLimited { retry_at: DateTime<Utc> },
    #[error(
        "This repository's plan lacks the feature. Make the repository public or upgrade the plan."
    )]
    PlanLacksFeature,

    #[error("A pull request already exists for this branch.")]
    PullRequestExists,
    #[error("The branch has no commit that its base lacks, so there is nothing to propose.")]
    NothingToMerge,
    #[error("The pull request's {field} branch does not exist.")]
    InvalidBranch { field: String },
    #[error("This repository does not support draft pull requests.")]
    DraftsUnsupported,
    #[error("The text is longer than the 65,536 characters that GitHub takes.")]
    BodyTooLong,

    #[error("Commit {0} is not in the repository. It may have been removed by a forced push.")]
    CommitMissing(CommitId),
    #[error("Somebody moved or deleted the branch {0}, so it was left as it is.")]
    BranchMoved(BranchName),
    #[error(
        "A branch named `agent` keeps git from creating branches under `agent/`. Rename or \
         delete it."
    )]
    PrefixTaken,
    #[error(
        "GitHub refused the push because the base branch's workflow files differ from the default \
         branch's. Bring them up to date there."
    )]
    WorkflowRefusal,
    #[error("GitHub refused the push: {violation} ({detail}).")]
    RuleViolation { violation: Violation, detail: String },
    #[error(
        "GitHub did not sign the commit ({reason}), so no branch was written. This server may \
         not sign commits for Apps."
    )]
    NotVerified { reason: String },
    #[error("The commit would not hold exactly the checked tree ({0}), so no branch was written.")]
    TreeMismatch(String),

    /// A refusal that has no variant of its own.
    #[error("GitHub refused {call}: {message}")]
    Refused { call: String, status: Option<u16>, message: String },
    /// A write that may or may not have happened.
    #[error("GitHub did not confirm {call} ({cause}). It may have happened: look before retrying.")]
    Ambiguous { call: String, cause: String },
    /// A passing fault that changed nothing.
    #[error("GitHub is unavailable for {call} ({cause}). Try again shortly.")]
    Unavailable { call: String, cause: String },
    #[error("GitHub's answer to {call} could not be used: {cause}.")]
    Malformed { call: String, cause: String },
    #[error("{what} is over the limit of {limit}.")]
    TooLarge { what: String, limit: String },
    /// A fault on this machine: git, the disk or the write throttle.
    #[error("Could not {action}: {cause}.")]
    Local { action: String, cause: String },
}

/// The kind of repository rule that stopped a push.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("the branch takes only signed commits; turn on verified commits")]
    Signatures,
    #[error("secret scanning found a secret in the change")]
    Secrets,
    #[error("a rule of the repository forbids it; let the App write branches under `agent/`")]
    Other,
}

impl Error {
    /// Whether the same call may succeed later with nobody's help. After [`Error::Ambiguous`],
    /// look first: only the ref-writing calls are safe to repeat blindly.
    pub fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::RateLimited { .. }
                | Self::Ambiguous { .. }
                | Self::Unavailable { .. }
                | Self::Local { .. }
        )
    }

    /// A stable name for logs, metrics and audit records.
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Settings(_) => ErrorCode::GithubSettings,
            Self::Unauthorized(_) => ErrorCode::GithubUnauthorized,
            Self::NotInstalled(_) => ErrorCode::NotInstalled,
            Self::Suspended => ErrorCode::InstallationSuspended,
            Self::MissingPermission { .. } => ErrorCode::MissingPermission,
            Self::NotFound { .. } => ErrorCode::GithubNotFound,
            Self::RateLimited { .. } => ErrorCode::RateLimited,
            Self::PlanLacksFeature => ErrorCode::PlanLacksFeature,
            Self::PullRequestExists => ErrorCode::PullRequestExists,
            Self::NothingToMerge => ErrorCode::NothingToMerge,
            Self::InvalidBranch { .. } => ErrorCode::InvalidBranch,
            Self::DraftsUnsupported => ErrorCode::DraftsUnsupported,
            Self::BodyTooLong => ErrorCode::BodyTooLong,
            Self::CommitMissing(_) => ErrorCode::CommitMissing,
            Self::BranchMoved(_) => ErrorCode::BranchMoved,
            Self::PrefixTaken => ErrorCode::BranchPrefixTaken,
            Self::WorkflowRefusal => ErrorCode::WorkflowRefusal,
            Self::RuleViolation { .. } => ErrorCode::RuleViolation,
            Self::NotVerified { .. } => ErrorCode::NotVerified,
            Self::TreeMismatch(_) => ErrorCode::TreeMismatch,
            Self::Refused { .. } => ErrorCode::GithubRefused,
            Self::Ambiguous { .. } => ErrorCode::GithubAmbiguous,
            Self::Unavailable { .. } => ErrorCode::GithubUnavailable,
            Self::Malformed { .. } => ErrorCode::GithubMalformed,
            Self::TooLarge { .. } => ErrorCode::TooLarge,
            Self::Local { .. } => ErrorCode::LocalFault,
        }
    }

    pub(crate) fn local(action: &str, cause: impl std::fmt::Display) -> Self {
        Self::Local { action: action.to_owned(), cause: cause.to_string() }
    }
}

/// Turns "not found" into `None`.
pub(crate) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Turns the lack of a permission that the App can do without into `None`.
pub(crate) fn if_permitted<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error::MissingPermission { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}
