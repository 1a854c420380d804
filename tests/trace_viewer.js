// usage: node trace_viewer.js PACKAGE FILE
//
// Loads trace-event JSON with the importer of Chromium's Trace-Viewer, and prints as JSON what that
// made of it. The package's own loader needs Python 2, so this one follows its HTML imports.
'use strict';

const fs = require('fs');
const path = require('path');
const vm = require('vm');

const [root, file] = process.argv.slice(2);
const folders =
	[ 'tracing', 'tracing/third_party/gl-matrix/dist' ].map(each => path.resolve(root, each));
const loaded = new Set();

function find(href)
{
	return folders.map(folder => path.join(folder, href)).find(fs.existsSync);
}

function load(href)
{
	if (loaded.has(href))
		return;
	loaded.add(href);
	const parts = /<link rel="import"\s+href="(.*?)">|<script>(.*?)<\/script>/gs;
	for (const [, imported, script] of fs.readFileSync(find(href), 'utf8').matchAll(parts)) {
		if (imported)
			load(imported);
		else
			vm.runInThisContext(script, href);
	}
}

Object.assign(globalThis,
	      { global : globalThis, require, HTMLImportsLoader : { hrefToAbsolutePath : find } });
load('/tracing/base/timing.html');
load('/tracing/importer/import.html');
load('/tracing/model/model.html');
load('/tracing/extras/importer/trace_event_importer.html');

const model = new tr.Model();
const options = new tr.importer.ImportOptions();
options.shiftWorldToZero = false;
new tr.importer.Import(model, options).importTraces([ fs.readFileSync(file, 'utf8') ]);

const ns = ms => Math.round(ms * 1e6);
const describe = slice => ({
	process : slice.parentContainer.parent.name,
	track : slice.parentContainer.name,
	tid : slice.parentContainer.tid,
	category : slice.category,
	name : slice.title,
	start : ns(slice.start),
	end : ns(slice.end),
	parent : slice.parentSlice?.title ?? null,
	args : slice.args,
});

console.log(JSON.stringify({
	warnings : model.importWarnings.map(warning => warning.message),
	slices : model.getAllThreads().flatMap(thread => thread.sliceGroup.slices.map(describe)),
	flows : model.flowEvents.map(
		flow => [flow.title, describe(flow.startSlice), describe(flow.endSlice)]),
}));
