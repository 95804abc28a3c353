// Loaded into a package manager while it has a network. Each of them runs a git dependency's
// `prepare` script in some versions, whatever its options say. Here it can start only git, and the
// scripts of a package that the operator has named. Any other program is replaced by `true`.
const childProcess = require("child_process");
const fs = require("fs");
const path = require("path");

const named = (process.env.AIRLOCK_SCRIPTS || "").split(" ").filter(Boolean);

function packageIn(folder) {
  try {
    return JSON.parse(fs.readFileSync(path.join(String(folder), "package.json"), "utf8")).name;
  } catch (_) {
    return undefined;
  }
}

function mayStart(program, options) {
  return path.basename(program) === "git" || named.includes(packageIn((options && options.cwd) || "."));
}

// Every asynchronous way to start a program ends up here.
const spawn = childProcess.ChildProcess.prototype.spawn;
childProcess.ChildProcess.prototype.spawn = function (options) {
  const replacement = mayStart(options.file, options) ? {} : { file: "/bin/true", args: ["true"] };
  return spawn.call(this, Object.assign(options, replacement));
};

for (const name of ["spawnSync", "execFileSync", "execSync"]) {
  const start = childProcess[name];
  childProcess[name] = (program, ...rest) => {
    const options = rest.find((it) => it && !Array.isArray(it));
    return mayStart(program, options) ? start(program, ...rest) : start("/bin/true", options);
  };
}
