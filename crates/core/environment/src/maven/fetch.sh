#!/bin/sh
# PROGRAM ONLY REPOSITORY...: compiles Fetch.java and runs it. With ONLY, nothing is kept.
classes=$STATE/maven-fetch libraries="$TOOLS/java/opt/maven/lib/*:$TOOLS/java/opt/maven/boot/*"
mkdir -p "$classes"
printf %s "$1" >"$classes/Fetch.java"
shift
local_repository=$DEPS/m2
[ -z "$1" ] || local_repository=$STATE/m2
[ -f "$classes/Fetch.class" ] || javac -nowarn -proc:none -cp "$libraries" -d "$classes" "$classes/Fetch.java"
installed maven "$(find "$TOOLS/java/opt/maven/lib" -name 'maven-core-*.jar' | sed -E 's/.*maven-core-(.*)\.jar/\1/')"
java -XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=error \
  -cp "$classes:$libraries" Fetch "$local_repository" "$@"
