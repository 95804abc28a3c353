#!/bin/sh
# CASES: puts a link to one script in the place of each project's programs.
bin=$STATE/python/bin
mkdir -p "$bin"
cat >"$bin/.dispatch" <<END
#!/bin/sh
PATH=\$(echo "\$PATH" | sed 's|$bin:||g')
case \$PWD/ in
$1
esac
exec "\${0##*/}" "\$@"
END
chmod +x "$bin/.dispatch"
for program in "$STATE"/python/*/bin/* uv poetry; do
  ln -sf .dispatch "$bin/${program##*/}"
done
