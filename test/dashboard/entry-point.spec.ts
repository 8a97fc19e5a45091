import { build } from 'esbuild';

async function filesLoadedBy(entry: string) {
  const options = {
    bundle: true,
    packages: 'external',
    write: false,
    metafile: true,
    format: 'esm',
  } as const;
  return Object.keys((await build({ entryPoints: [entry], ...options })).metafile.inputs);
}

it('keeps the add-ons out of the main entry point', async () => {
  expect(await filesLoadedBy('lib/addons/dashboard/index.ts')).toContainEqual(
    expect.stringContaining('assets.generated'),
  );
  expect(await filesLoadedBy('lib/index.ts')).not.toContainEqual(expect.stringMatching(/^lib\/addons\//));
});
