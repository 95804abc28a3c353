//! Recognises the placeholders of documentation and tests, which are not real credentials.

const TOKEN_WORDS: &[&str] =
    &["example", "placeholder", "redacted", "your_", "your-", "xxxxxx", "00000000", "12345678"];
const PASSWORD_WORDS: &[&str] = &["pass", "pwd", "secret", "token", "change", "test", "dummy"];
const TEMPLATE_MARKS: &[char] = &['$', '{', '<', '[', '(', '%', '*', '#', '.'];

/// Whether a token was evidently typed by a person, and not generated.
pub(crate) fn is_token(token: &str) -> bool {
    // A private key is long enough to contain one of the words by chance.
    const MAX_BYTES: usize = 200;
    let token = token.to_ascii_lowercase();
    token.len() <= MAX_BYTES && TOKEN_WORDS.iter().any(|word| token.contains(word))
}

/// Whether the password of a URL is a variable, a plain word or another placeholder.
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
