#!/bin/sh
# CHANNEL FOLDER PACKAGE WITH VERSION...: installs the first of the versions that conda-forge has.
channel=$1 prefix=$TOOLS/$2 package=$3 with=$4
shift 4
wanted=$1

# In the layer, so that files are linked and not copied. The last step removes it.
export MAMBA_ROOT_PREFIX="$TOOLS/.mamba"
set -f
for version; do
  rm -rf "$prefix"
  # shellcheck disable=SC2086 # $with is a list of plain words.
  if micromamba create --yes --quiet --no-rc --no-pyc --override-channels --channel "$channel" \
    --prefix "$prefix" "$package$version" $with >/tmp/toolchain.log 2>&1; then
    got=$(find "$prefix/conda-meta" -name "$package-[0-9]*.json" | sed -E 's/.*-([^-]+)-[^-]+$/\1/')
    installed "$package" "$got"
    [ "$version" = "$wanted" ] || problem "$package ${wanted#=} cannot be had from conda-forge, so $got stands in."
    exit
  fi
done
rm -rf "$prefix"
tail -n 30 /tmp/toolchain.log
exit 1
