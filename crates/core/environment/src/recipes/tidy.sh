# shellcheck shell=sh
# Removes what no build or test needs from the tools layer.
rm -rf "$TOOLS/.mamba"
for prefix in "$TOOLS"/*/; do
  rm -rf "$prefix/conda-meta" "$prefix/man" "$prefix/share/doc" "$prefix/share/info" "$prefix/share/man" \
    "$prefix"/*/sysroot/usr/lib64/locale "$prefix"/*/sysroot/usr/share "$prefix"/*/sysroot/lib64/locale
done
