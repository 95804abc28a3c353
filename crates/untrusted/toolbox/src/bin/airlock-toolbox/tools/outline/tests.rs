use super::*;

fn ask(name: &str, source: &str, symbol: Option<&str>) -> Answer {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), source).unwrap();
    let place = Place::resolve(&folder.path().canonicalize().unwrap(), name).unwrap();
    symbol.map_or_else(|| outline(&place), |symbol| definition(&place, symbol))
}

/// Also as Windows saves the file.
#[track_caller]
fn check(name: &str, source: &str, expected: &str, symbol: &str, lines: &[u32]) {
    for source in [source.to_owned(), format!("\u{feff}{}", source.replace('\n', "\r\n"))] {
        assert_eq!(ask(name, &source, None).unwrap(), expected);
        let shown = ask(name, &source, Some(symbol)).unwrap();
        let numbers = shown.lines().filter_map(|line| line.split('\t').next()?.trim().parse().ok());
        assert_eq!(numbers.collect::<Vec<u32>>(), lines, "{shown}");
    }
}

#[test]
fn python() {
    let source = "LIMIT = 3\nclass A:\n    @cache(\n        1)\n    def get(self):\n        x = 1\n\ndef get():\n    pass\n";
    let expected = "1-1 LIMIT = 3\n2-6 class A\n  3-6 def get(self)\n8-9 def get()\n";
    check("a.py", source, expected, "A.get", &[3, 4, 5, 6]);
    check("a.py", source, expected, "get", &[3, 4, 5, 6, 8, 9]);
}

#[test]
fn rust() {
    let source = "/// Doc.\n#[derive(Debug)]\nstruct A<T>(T);\nimpl<T> Clone for A<T> {\n    fn clone(&self) -> Self {\n        f()\n    }\n}\n";
    let expected =
        "1-3 struct A<T>(T);\n4-8 impl<T> Clone for A<T>\n  5-7 fn clone(&self) -> Self\n";
    check("a.rs", source, expected, "A::clone", &[5, 6, 7]);
}

#[test]
fn go() {
    let source = "package a\ntype T struct{}\n// Len counts.\nfunc (t *T) Len() int {\n\tvar n int\n\treturn n\n}\n";
    check(
        "a.go",
        source,
        "2-2 type T struct{}\n3-7 func (t *T) Len() int\n",
        "T.Len",
        &[3, 4, 5, 6, 7],
    );
}

#[test]
fn java() {
    let source = "class A {\n  A() {}\n  @Override\n  public int size() {\n    return 1; }\n}\n";
    let expected = "1-6 class A\n  2-2 A() {}\n  3-5 public int size()\n";
    check("A.java", source, expected, "A#size", &[3, 4, 5]);
    check("A.java", source, expected, "A", &[1, 2, 3, 4, 5, 6]);
}

#[test]
fn javascript_and_typescript() {
    let source = "export const f = () => {\n  const x = 1\n}\napp.use = function () {}\ndescribe('f', () => {\n  it('adds. up', () => {})\n})\n";
    let expected = "1-3 export const f = () =>\n4-4 app.use = function () {}\n5-7 describe('f', () =>\n  6-6 it('adds. up', () => {})\n";
    check("a.js", source, expected, "app.use", &[4]);
    check("a.ts", source, expected, "adds. up", &[6]);
}

#[test]
fn markdown() {
    let source = "---\na: b\n---\n# Top\n```\n# code\n```\n## Use\ntext\n\nEnd\n===\n";
    check("a.md", source, "4-10 # Top\n  8-10 ## Use\n11-12 End\n", "Use", &[8, 9, 10]);
}

#[test]
fn a_miss_says_what_to_try() {
    assert!(ask("a.c", "int a;", None).unwrap_err().contains("none of those. Use search"));
    let miss = ask("a.py", "def get_all(): pass\n", Some("Get")).unwrap_err();
    assert!(miss.ends_with("like it:\n1-1 def get_all(): pass\n"), "{miss}");
    assert!(ask("a.py", &"(".repeat(20_000), None).unwrap().contains("defines nothing"));
}
