#!/bin/sh
# shellcheck disable=SC2154 # venv.sh sets them.
# KIND:FOLDER...: makes the writable virtual environment, which sees the fetched packages.
unseed "python-$slug"
if [ ! -d "$venv" ]; then
  "$python/bin/uv" venv --quiet --no-config --no-cache --no-project --python "$python/bin/python" "$venv"
  for site in "$fetched"/venv/lib/python*/site-packages; do
    # Last by name, so that the project's own packages come first.
    echo "import site; site.addsitedir('$site')" >"$(echo "$venv"/lib/python*/site-packages)/~fetched.pth"
  done
  for entry in "$fetched"/venv/* "$fetched"/venv/bin/*; do
    copy=$venv${entry#"$fetched/venv"}
    if [ -e "$copy" ] || [ ! -e "$entry" ]; then
      continue
    elif [ -f "$entry" ] && [ "$(head -c 2 "$entry" | tr -d '\0')" = '#!' ]; then
      sed "1,3s|$fetched/venv/|$venv/|" "$entry" >"$copy"
      chmod +x "$copy"
    else
      ln -s "$entry" "$copy"
    fi
  done
elif [ "$(stamp "$@")" != "$(cat "$venv/stamp")" ]; then
  # Otherwise the tests would run the entry points and extensions of another commit.
  for package; do
    install_own "$package"
  done
  stamp "$@" >"$venv/stamp"
fi
