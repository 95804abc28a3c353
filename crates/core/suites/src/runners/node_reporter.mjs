export default async function* (events) {
  const line = (fields) => JSON.stringify(fields) + "\n";
  for await (const { type, data } of events) {
    if (type === "test:stderr") yield line({ type, file: data.file, error: data.message });
    if (!["test:start", "test:pass", "test:fail"].includes(type)) continue;
    const { file, name, nesting, skip, todo, details } = data;
    const cause = details?.error?.cause ?? details?.error;
    yield line({
      type, file, name, nesting,
      skipped: Boolean(skip || todo),
      suite: details?.type === "suite",
      why: details?.error?.failureType,
      error: cause && String(cause.stack ?? cause),
    });
  }
  yield line({ type: "end" });
}
