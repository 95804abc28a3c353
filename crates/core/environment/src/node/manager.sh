#!/bin/sh
# shellcheck disable=SC2034
# KIND SLUG LOCK NPMRC YARNRC GUARD: stands in front of each Node recipe, and takes these arguments.
kind=$1 slug=$2 lock=$3 npmrc=$4 yarnrc=$5 guard=$6
shift 6
caches=$DEPS/node

export HOME="$STATE/node-home" npm_config_update_notifier=false npm_config_audit=false npm_config_fund=false
export YARN_ENABLE_TELEMETRY=0
mkdir -p "$HOME"
rm -f "$HOME/.npmrc" "$HOME/.yarnrc" "$HOME/.yarnrc.yml"

case $kind in
  npm) program=npm lock_name=package-lock.json ;;
  pnpm)
    program=pnpm lock_name=pnpm-lock.yaml
    export npm_config_manage_package_manager_versions=false pnpm_config_manage_package_manager_versions=false \
      pnpm_config_pm_on_fail=ignore npm_config_package_manager_strict=false
    ;;
  yarn) program=yarn lock_name=yarn.lock ;;
  berry)
    program=yarn lock_name=yarn.lock
    export YARN_ENABLE_IMMUTABLE_INSTALLS=0 YARN_ENABLE_HARDENED_MODE=0
    # Yarn 2 and 3 refuse a setting that they do not know.
    case $(cd / && yarn --version) in [23].*) unset YARN_ENABLE_HARDENED_MODE ;; esac
    ;;
esac

mirror=$(printf %s "$npmrc" | sed -n 's/^registry=//p')
if [ -n "$mirror" ]; then
  npm_default=$(cd / && npm config get registry)
  [ "$kind" != yarn ] || yarn_default=$(cd / && yarn --silent config get registry)/
  printf 'registry "%s"\n' "$mirror" >"$HOME/.yarnrc"
fi
printf %s "$npmrc" >"$HOME/.npmrc"
printf %s "$yarnrc" >"$HOME/.yarnrc.yml"

# replace FROM TO FILE
replace() {
  node -e 'const fs = require("fs"), [from, to, file] = process.argv.slice(1);
    fs.writeFileSync(file, fs.readFileSync(file, "utf8").split(from).join(to))' "$@"
}

# online ARGUMENT...: the package manager with a network, where it may run no script.
online() {
  printf %s "$guard" >"$HOME/no-scripts.js"
  (
    export NODE_OPTIONS="--require $HOME/no-scripts.js" AIRLOCK_SCRIPTS="${named:-}"
    if [ "$kind" = berry ]; then
      export YARN_ENABLE_SCRIPTS=0 YARN_IGNORE_PATH=1 YARN_HTTPS_PROXY="${HTTPS_PROXY:-}" YARN_HTTP_PROXY="${HTTP_PROXY:-}"
    fi
    "$program" "$@"
  )
}

# The folder of each installed package that has an install script, and then its name.
packages_with_scripts() {
  find . -type f -name package.json -regextype posix-extended -regex '.*/node_modules/(@[^/]+/)?[^/]+/package.json' |
    node -e 'const fs = require("fs"), path = require("path");
      for (const file of fs.readFileSync(0, "utf8").split("\n").filter(Boolean)) {
        const folder = path.dirname(file);
        try {
          const { name, scripts = {}, gypfile } = JSON.parse(fs.readFileSync(file, "utf8"));
          const compiles = gypfile !== false && fs.existsSync(folder + "/binding.gyp");
          if (compiles || scripts.preinstall || scripts.install || scripts.postinstall) console.log(folder + "\t" + name);
        } catch (_) {}
      }'
}

has_script() {
  node -e 'process.exit((require("./package.json").scripts || {})[process.argv[1]] ? 0 : 1)' "$1"
}

# Runs the install scripts of the package in this folder, as a package manager would.
install_scripts() {
  export npm_config_nodedir="$TOOLS/node"
  for script in preinstall install postinstall; do
    if has_script $script; then
      npm run --ignore-scripts $script || return
    elif [ $script = install ] && [ -f binding.gyp ]; then
      node "$TOOLS/node/lib/node_modules/npm/node_modules/node-gyp/bin/node-gyp.js" rebuild || return
    fi
  done
}

is_named() {
  case " $named " in *" $1 "*) ;; *) return 1 ;; esac
}

