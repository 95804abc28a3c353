//! A configuration as TOML tables, before it is written.

use toml::{Table, Value};

/// Tables merge; lists and values in `over` replace those in `base`.
pub fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (_, value) => _ = base.insert(key, value),
        }
    }
}

#[cfg(test)]
mod tests {
    use toml::toml;

    #[test]
    fn tables_merge_and_lists_replace() {
        let mut base = toml! { [a] kept = 1 list = [1, 2] };
        super::merge(&mut base, toml! { b = 2 [a] list = [3] });
        assert_eq!(base, toml! { b = 2 [a] kept = 1 list = [3] });
    }
}
