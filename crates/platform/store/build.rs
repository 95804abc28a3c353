fn main() {
    // `sqlx::migrate!` embeds the folder, and cannot ask for a rebuild itself.
    println!("cargo::rerun-if-changed=migrations");
}
