// The functions that playground.h asks of the page, as a library for Emscripten. They fill in Module.answer.
mergeInto(LibraryManager.library, {
  start_record: function (list) {
    var name = UTF8ToString(list);
    Module.record = {};
    Module.answer[name] = (Module.answer[name] || []).concat(Module.record);
  },
  show_number: function (name, value) {
    Module.record[UTF8ToString(name)] = value;
  },
  show_numbers: function (name, values, count) {
    Module.record[UTF8ToString(name)] = Array.from(HEAPF64.subarray(values / 8, values / 8 + count));
  },
});
