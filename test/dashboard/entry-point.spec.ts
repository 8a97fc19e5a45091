import { build } from 'esbuild';

async function filesLoadedBy(entry: string) {
  const options = {
    bundle: true,
    packages: 'external',
    write: false,
    metafile: true,
    format: 'esm',
  } as const;
  const { inputs } = (await build({ entryPoints: [entry], ...options })).metafile;
  return Object.values(inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
}

it('keeps the add-ons out of the main entry point', async () => {
  expect(await filesLoadedBy('lib/addons/dashboard/index.ts')).toContainEqual(
    expect.stringContaining('assets.generated'),
  );
  expect(await filesLoadedBy('lib/addons/cli/bin.ts')).toEqual(
    expect.arrayContaining(['commander', 'cli-table3']),
  );
  expect(await filesLoadedBy('lib/index.ts')).not.toContainEqual(
    expect.stringMatching(/^(lib\/addons\/|commander|cli-table3|@opentelemetry|@nestjs\/terminus)/),
  );
});
