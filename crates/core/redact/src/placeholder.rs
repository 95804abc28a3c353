//! Tells the stand-ins of documentation and tests from real credentials.

const TOKEN_WORDS: &[&str] =
    &["example", "placeholder", "redacted", "your_", "your-", "xxxxxx", "00000000", "12345678"];
const PASSWORD_WORDS: &[&str] = &["pass", "pwd", "secret", "token", "change", "test", "dummy"];
const TEMPLATE_MARKS: &[char] = &['$', '{', '<', '[', '(', '%', '*', '#', '.'];

/// Whether a token was plainly typed by a person, not drawn at random.
pub(crate) fn is_token(token: &str) -> bool {
    // Something as long as a key contains one of the words by chance too often.
    const LONGEST: usize = 200;
    let token = token.to_ascii_lowercase();
    token.len() <= LONGEST && TOKEN_WORDS.iter().any(|word| token.contains(word))
}

/// Whether the password of a URL is a variable, a plain word or another stand-in.
pub(crate) fn is_password(password: &str) -> bool {
    let lower = password.to_ascii_lowercase();
    let plain_words =
        password.len() < 20 && password.chars().all(|c| matches!(c, 'a'..='z' | '_' | '-'));
    let variable = password.chars().all(|c| matches!(c, 'A'..='Z' | '_'));
    plain_words
        || variable
        || password.starts_with(TEMPLATE_MARKS)
        || password.contains(['{', '['])
        || PASSWORD_WORDS.iter().any(|word| lower.contains(word))
        || is_token(password)
}
