//! Users, Apps, installations and repositories.

use airlock_domain::RepoId;
use serde_json::{Value, json};

use super::{merged, segment, urls};
use crate::github::accounts::Installation;
use crate::github::{Permissions, State, Time, User, UserKind};

const EVENTS: [&str; 7] = [
    "issues",
    "issue_comment",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "push",
    "repository",
];

const USER_URLS: &[(&str, &str)] = &[
    ("events", "/events{/privacy}"),
    ("followers", "/followers"),
    ("following", "/following{/other_user}"),
    ("gists", "/gists{/gist_id}"),
    ("organizations", "/orgs"),
    ("received_events", "/received_events"),
    ("repos", "/repos"),
    ("starred", "/starred{/owner}{/repo}"),
    ("subscriptions", "/subscriptions"),
];

#[rustfmt::skip]
const REPO_URLS: &[(&str, &str)] = &[
    ("archive", "/{archive_format}{/ref}"), ("assignees", "/assignees{/user}"),
    ("blobs", "/git/blobs{/sha}"), ("branches", "/branches{/branch}"),
    ("collaborators", "/collaborators{/collaborator}"), ("comments", "/comments{/number}"),
    ("commits", "/commits{/sha}"), ("compare", "/compare/{base}...{head}"),
    ("contents", "/contents/{+path}"), ("contributors", "/contributors"),
    ("deployments", "/deployments"), ("downloads", "/downloads"), ("events", "/events"),
    ("forks", "/forks"), ("git_commits", "/git/commits{/sha}"), ("git_refs", "/git/refs{/sha}"),
    ("git_tags", "/git/tags{/sha}"), ("hooks", "/hooks"),
    ("issue_comment", "/issues/comments{/number}"), ("issue_events", "/issues/events{/number}"),
    ("issues", "/issues{/number}"), ("keys", "/keys{/key_id}"), ("labels", "/labels{/name}"),
    ("languages", "/languages"), ("merges", "/merges"), ("milestones", "/milestones{/number}"),
    ("notifications", "/notifications{?since,all,participating}"), ("pulls", "/pulls{/number}"),
    ("releases", "/releases{/id}"), ("stargazers", "/stargazers"), ("statuses", "/statuses/{sha}"),
    ("subscribers", "/subscribers"), ("subscription", "/subscription"), ("tags", "/tags"),
    ("teams", "/teams"), ("trees", "/git/trees{/sha}"),
];

impl State {
    pub(crate) fn repo_url(&self, repo: RepoId) -> String {
        format!("{}/repos/{}", self.api_url, self.repo(repo).full_name())
    }

    pub(crate) fn repo_page(&self, repo: RepoId) -> String {
        format!("{}/{}", self.web_url, self.repo(repo).full_name())
    }

    pub(crate) fn user_json(&self, user: &User) -> Value {
        let (id, login) = (user.id, segment(&user.login));
        let url = format!("{}/users/{login}", self.api_url);
        let fields = json!({
            "login": user.login, "id": id, "node_id": format!("U_{id}"), "type": user.kind,
            "site_admin": false, "gravatar_id": "", "url": url,
            "html_url": format!("{}/{login}", self.web_url),
            "avatar_url": format!("{}/avatars/{id}", self.web_url),
        });
        merged(fields, urls(&url, USER_URLS))
    }

    pub(crate) fn profile_json(&self, user: &User) -> Value {
        let profile = json!({
            "name": null, "company": null, "blog": "", "location": null, "email": null,
            "hireable": null, "bio": null, "public_repos": 0, "public_gists": 0, "followers": 0,
            "following": 0, "created_at": Time::UNIX_EPOCH, "updated_at": Time::UNIX_EPOCH,
        });
        merged(self.user_json(user), profile)
    }

    pub(crate) fn app_json(&self, id: i64, slug: &str) -> Value {
        let page = format!("{}/apps/{}", self.web_url, segment(slug));
        json!({
            "id": id, "slug": slug, "name": slug, "node_id": format!("A_{id}"),
            "owner": self.user_json(&User::ghost()), "description": null,
            "external_url": page, "html_url": page,
            "created_at": Time::UNIX_EPOCH, "updated_at": Time::UNIX_EPOCH,
            "permissions": Permissions::usual(), "events": EVENTS,
        })
    }

    pub(crate) fn installation_json(&self, installation: &Installation) -> Value {
        let Installation { id, account, permissions, created_at, suspended } = installation;
        json!({
            "id": id, "app_id": self.app.id, "app_slug": self.app.slug,
            "client_id": self.app.client_id, "account": self.user_json(account),
            "target_id": account.id, "target_type": account.kind,
            "repository_selection": "selected", "permissions": permissions, "events": EVENTS,
            "access_tokens_url": format!("{}/app/installations/{id}/access_tokens", self.api_url),
            "repositories_url": format!("{}/installation/repositories", self.api_url),
            "html_url": format!("{}/settings/installations/{id}", self.web_url),
            "single_file_name": null, "created_at": created_at, "updated_at": created_at,
            "suspended_by": suspended.as_ref().map(|(by, _)| self.user_json(by)),
            "suspended_at": suspended.as_ref().map(|(_, at)| at),
        })
    }

    pub(crate) fn repo_json(&self, id: RepoId) -> Value {
        let (repo, url, page) = (self.repo(id), self.repo_url(id), self.repo_page(id));
        let open = self.issues.iter().filter(|it| it.repo == id && it.closed_at.is_none()).count();
        let identity = json!({
            "id": id, "node_id": format!("R_{id}"), "name": repo.name,
            "full_name": repo.full_name(), "owner": self.user_json(&repo.owner),
            "private": repo.private, "visibility": if repo.private { "private" } else { "public" },
            "fork": repo.fork, "default_branch": repo.default_branch,
            "url": url, "html_url": page, "svn_url": page, "clone_url": format!("{page}.git"),
            "git_url": format!("{page}.git"), "ssh_url": format!("{page}.git"),
            "created_at": repo.created_at, "updated_at": repo.created_at,
            "pushed_at": repo.created_at, "open_issues": open, "open_issues_count": open,
        });
        let constant = json!({
            "description": null, "homepage": null, "language": null, "license": null,
            "mirror_url": null, "archived": false, "disabled": false, "has_issues": true,
            "has_projects": false, "has_wiki": false, "has_pages": false, "has_downloads": false,
            "has_discussions": false, "size": 0, "forks": 0, "forks_count": 0, "watchers": 0,
            "watchers_count": 0, "stargazers_count": 0, "network_count": 0, "subscribers_count": 0,
        });
        merged(merged(identity, constant), urls(&url, REPO_URLS))
    }

    /// The `changes.owner.from` of a transfer.
    pub(crate) fn former_owner_json(&self, owner: &User) -> Value {
        let key = if owner.kind == UserKind::Organization { "organization" } else { "user" };
        json!({key: self.user_json(owner)})
    }
}
