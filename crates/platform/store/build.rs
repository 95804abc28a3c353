fn main() {
    // sqlx's macros read these, and cannot ask for a rebuild themselves.
    for path in ["migrations", "sqlx.toml", ".sqlx"] {
        println!("cargo::rerun-if-changed={path}");
    }
    println!("cargo::rerun-if-env-changed=AIRLOCK_SQLX_DATABASE_URL");
}
