"""All that users may rely on. It is released, so a line here may be added but never changed."""

import importlib
import inspect
import json
import re
from pathlib import Path

import onnx
import pytest

import stickle
from oracle import parse, random
from stickle._compiler import CompileOptions

from .commands import BUILD, REPOSITORY, execute, succeed

COMPILING = "--help --target --nnpa --placement --nnpa-quantize --nnpa-fallback --dim --shape"
COMPILING += " --precision --accept --state"
RUNNING = f"{COMPILING} --threads --simulate -i --input"
FLAGS = {
    "compile": f"-h {COMPILING} -o --output --emit --timing --remarks",
    "run": f"-h {RUNNING} -o --output --max-relative-error --expect",
    "bench": f"-h {RUNNING} --size --callers --seconds --profile --trace --json --prompt --tokens",
    "inspect": f"-h {COMPILING} --json",
    "check": f"""-h {COMPILING} --threads -i --input --max-relative-error --max-absolute-error
        --threshold --max-flips --min-offload --save-placement --html --json""",
    "onnx-mlir": """-h --help --EmitLib --EmitZHighIR --EmitZLowIR -o -O --march --mcpu --mtriple
        --maccel --shapeInformation --dimParams --tag --config-file --save-config-file
        --nnpa-load-device-placement-file --nnpa-save-device-placement-file
        --nnpa-placement-heuristic --nnpa-quant-dynamic --nnpa-disable-shape-restriction
        --onnx-op-stats --opt-report --profile-ir --verifyInputTensors --store-constants-to-file
        --enable-fast-math --parallel -j -v --EmitZNONE --nnpa-quant-op-types --nnpa-epsilon
        --nnpa-disable-saturation --disable-zhigh-to-onnx --disable-compiler-stick-unstick
        --instrument-stage --instrument-ops --preserveMLIR --EmitJNI""",
}


def test_commands():
    listed = succeed("--help").partition("Subcommands:")[2].partition("Examples:")[0]
    assert set(re.findall(r"^  (\S+)", listed, re.MULTILINE)) == FLAGS.keys()


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    spellings = re.findall(r"^  (-\S+)", succeed(command, "--help"), re.MULTILINE)
    assert set(",".join(spellings).split(",")) == set(FLAGS[command].split())


def test_targets():
    targets = re.search(r"--target (\S+)", succeed("compile", "--help"))[1]
    assert targets.replace("|", " ") == (
        "native x86-64 x86-64-v3 x86-64-v3-vnni x86-64-v4 x86-64-v4-vnni aarch64 aarch64-dotprod "
        "z15 z16 z17"
    )


def list_keys(document, path=""):
    if isinstance(document, list):
        return {key for item in document for key in list_keys(item, path)}
    if not isinstance(document, dict) or not document:
        return {path.strip(".")}
    return {key for name, part in document.items() for key in list_keys(part, f"{path}.{name}")}


def expand(patterns):
    """ "a.{b,c} d" stands for a.b, a.c and d."""
    found = re.findall(r"([\w.]+)(?:{(.*?)})?", patterns)
    return {stem + ending for stem, endings in found for ending in endings.split(",")}


def test_json_keys(scorer):
    assert list_keys(json.loads(succeed("inspect", scorer.library, "--json"))) == expand("""
        version compiler sha256 target nnpa simulated
        options.{target,precision,nnpa,placement,nnpa_quantize,nnpa_fallback,dims,shapes}
        inputs.{name,type,shape} outputs.{name,type,shape}
        nodes.{id,name,op,device,reason,precision,precision_reason,flops}
        metadata.{version,properties,producer_name,domain,description,graph_name,graph_description}
    """)
    report = json.loads(succeed("bench", scorer.library, "--json", "--profile", "--seconds=0"))
    assert list_keys(report) == expand("""
        threads callers calls min_ms median_ms p99_ms calls_per_second fell_back
        inputs.{name,type,shape} profile.{name,launches,ms,share,gflops}
    """)


def test_json_keys_of_check(scorer):
    gates = {"max_relative_error": 0, "threshold": 0.9999, "save_placement": "placement.json"}
    # The first score is just below the threshold, and rounds up to 1.
    inputs = scorer.inputs(rows=1)
    inputs["amounts"][0] = -0.9998, 0, 0
    report = stickle.check(scorer.onnx, inputs, nnpa="z16", placement="all", **gates)
    times = "estimated_ms.{total,nnpa,cpu,conversions}"
    outputs = """outputs.{name,passed,relative_error,absolute_error,cosine,top1_agreement}
        outputs.{decisions,flips}"""
    assert list_keys(dict(report)) == expand(f"""
        version passed failures nnpa samples offloaded estimated_cpu_only_ms {times}
        fault.{{id,name,op,cause,explanation}} {outputs} outputs.flipped.{{sample,index,cpu,nnpa}}
        repair.offloaded repair.moved.{{id,name}} repair.{times}
        {outputs.replace("outputs", "repair.outputs")} nodes.{times}
        nodes.{{id,name,op,device,reason,remedy,flops,merged_into,min,max,saturated,underflowed}}
        nodes.{{range_violation,own_error,inherited_error,error}}
        precision noise sixteen_bit measured_ms outputs.flipped.{{expected,actual}}
        repair.{{passed,sixteen_bit,measured_ms}} nodes.{{precision,precision_reason,measured_ms}}
        warnings stop calls variant_count outputs.flipped.row by_sample.{times}
        by_sample.{{variant,offloaded,estimated_cpu_only_ms}}
    """)


def test_json_keys_of_noise_and_measured_times():
    graph = "(float[4] x) => (y) { q, y, z = DynamicQuantizeLinear(x) }"
    onnx.save(parse(graph), "quantized.onnx")
    report = stickle.check("quantized.onnx", [random(4)], precision="16bit")
    assert list_keys({key: report[key] for key in ("noise", "measured_ms")}) == expand("""
        noise.{explains_failures,explanation} measured_ms.{total,f32}
        noise.outputs.{name,relative_error,absolute_error,flips}
    """)


PYTHON = {
    "stickle": """
        compile(model, *, output=None, threads=None, **options)
        load(path, *, threads=None, simulate=False)
        check(model, inputs, *, max_relative_error=None, max_absolute_error=None, threshold=None,
            max_flips=None, min_offload=None, save_placement=None, html=None, threads=None,
            **options)
        CheckReport: passed
        Error
        Model: inputs inspect() outputs run(inputs) score(frame, inputs=None) session() trim()
        Session: copy() reset() restore(saved) run(inputs) save()
        Outputs: fallback_reason fell_back names saturated
        TensorInfo: dtype name shape
        replace_onnxruntime(**options)
        InferenceSession: disable_fallback() enable_fallback() get_inputs() get_modelmeta()
            get_outputs() get_overridable_initializers() get_provider_options() get_providers()
            get_session_options() io_binding()
            reset_state() run(output_names, input_feed, run_options=None)
            run_with_iobinding(iobinding, run_options=None)
            run_with_ort_values(output_names, input_dict_ort_values, run_options=None)
            set_providers(providers=None, provider_options=None) trim()
        IOBinding: bind_cpu_input(name, arr_on_cpu)
            bind_input(name, device_type, device_id, element_type, shape, buffer_ptr)
            bind_ortvalue_input(name, ortvalue) bind_ortvalue_output(name, ortvalue)
            bind_output(name, device_type='cpu', device_id=0, element_type=None, shape=None,
            buffer_ptr=None) clear_binding_inputs() clear_binding_outputs() copy_outputs_to_cpu()
            get_outputs() synchronize_inputs() synchronize_outputs()
        OrtValue: data_ptr() data_type() device_name() element_type() has_value() is_tensor()
            numpy() ortvalue_from_numpy(numpy_obj, /, device_type='cpu', device_id=0)
            ortvalue_from_shape_and_type(shape, element_type, device_type='cpu', device_id=0)
            shape() update_inplace(data)
        SessionOptions: add_free_dimension_override_by_name(name, size, /)
            add_session_config_entry(key, value, /)
            enable_cpu_mem_arena enable_mem_pattern enable_profiling execution_mode
            get_session_config_entry(key, /)
            graph_optimization_level inter_op_num_threads intra_op_num_threads
        RunOptions: add_run_config_entry(key, value, /) get_run_config_entry(key, /) terminate
        capi
        disable_telemetry_events()
        get_all_providers()
        ExecutionMode: ORT_PARALLEL ORT_SEQUENTIAL
        GraphOptimizationLevel: ORT_DISABLE_ALL ORT_ENABLE_ALL ORT_ENABLE_BASIC ORT_ENABLE_EXTENDED
            ORT_ENABLE_LAYOUT
        get_available_providers()
        get_device()
        set_default_logger_severity(severity, /)
    """,
    "stickle.backend": """
        prepare(model, device='CPU', **kwargs)
        run_model(model, inputs, device='CPU', **kwargs)
        run_node(node, inputs, device='CPU', outputs_info=None, **kwargs)
        supports_device(device)
        Backend: prepare(model, device='CPU', **kwargs)
            run_node(node, inputs, device='CPU', outputs_info=None, **kwargs)
            supports_device(device)
        BackendRep: run(inputs, **kwargs)
    """,
    "stickle.spark": "score(frame, model, inputs=None, *, threads=1)",
    "PyRuntime": """
        OMExecutionSession: compilation_info() entry_points() get_shared_lib_path()
            input_signature() output_signature() print_instrumentation() run(inputs)
            set_entry_point(name)
    """,
}


def spell_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def spell(name, value):
    if inspect.isroutine(value) and not inspect.ismethoddescriptor(value):
        return name + spell_parameters(value)
    members = sorted(m for m in vars(value) if m[0] != "_") if inspect.isclass(value) else []
    listing = " ".join(spell(member, getattr(value, member)) for member in members)
    return f"{name}: {listing}" if listing else name


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * name.endswith("spark")) for name in PYTHON],
)
def test_python_names(name):
    module = importlib.import_module(name)
    entries = re.split(r"\n {8}(?! )", PYTHON[name].strip())
    expected = {" ".join(entry.split()) for entry in entries}
    assert {spell(member, getattr(module, member)) for member in module.__all__} == expected


def test_python_modules_and_keywords():
    modules = {path.stem for path in Path(stickle.__file__).parent.glob("[!_]*.py")}
    assert modules == {"backend", "spark"}
    assert set(CompileOptions.__annotations__) == expand(
        "target precision nnpa placement nnpa_quantize nnpa_fallback dims shapes accept state"
    )
    assert spell_parameters(stickle.InferenceSession) == (
        "(path_or_bytes, sess_options=None, providers=None, provider_options=None, **options)"
    )
    assert spell_parameters(importlib.import_module("PyRuntime").OMExecutionSession) == (
        "(shared_lib_path, tag='', use_default_entry_point=True)"
    )


JAVA = {
    "stickle.Model": """load(Path):Model load(Path,int):Model load(URL,int):Model inputs():List
        outputs():List inspect():String run(Map):Outputs run(Map,Map):Outputs session():Session
        trim() close()""",
    "stickle.Session": """run(Map):Outputs run(Map,Map):Outputs reset() copy():Session save():byte[]
        restore(byte[]) close()""",
    "stickle.Tensor": """allocate(ElementType,long...):Tensor
        wrap(ElementType,ByteBuffer,long...):Tensor of(float[],long...):Tensor
        of(double[],long...):Tensor of(long[],long...):Tensor of(int[],long...):Tensor
        of(boolean[],long...):Tensor of(String[],long...):Tensor type():ElementType shape():long[]
        buffer():ByteBuffer toFloatArray():float[] toDoubleArray():double[] toLongArray():long[]
        toIntArray():int[] toBooleanArray():boolean[] toStringArray():String[] toString():String""",
    "stickle.Outputs": """get(String):Tensor get(int):Tensor saturated():long
        fallbackReason():Optional""",
    "stickle.TensorInfo": "name():String type():ElementType shape():long[] toString():String",
    "stickle.ElementType": """values():ElementType[] valueOf(String):ElementType bytes():int
        toString():String""",
    "stickle.StickleException": "StickleException(Status,String) status():Status",
    "stickle.StickleException$Status": "values():Status[] valueOf(String):Status",
    "com.ibm.onnxmlir.OMModel": """OMModel() mainGraph(OMTensorList):OMTensorList
        queryEntryPoints():String[] inputSignature():String inputSignature(String):String
        outputSignature():String outputSignature(String):String compilationInfo():String""",
    "com.ibm.onnxmlir.OMTensorList": """OMTensorList(OMTensor[]) getOmtArray():OMTensor[]
        getOmtByIndex(int):OMTensor""",
    "com.ibm.onnxmlir.OMTensor": """OMTensor(byte[],long[],boolean) OMTensor(byte[],long[])
        OMTensor(short[],long[]) OMTensor(int[],long[]) OMTensor(long[],long[])
        OMTensor(float[],long[]) OMTensor(double[],long[]) getBoolData():byte[] setBoolData(byte[])
        getByteData():byte[] setByteData(byte[]) getShortData():short[] setShortData(short[])
        getIntData():int[] setIntData(int[]) getLongData():long[] setLongData(long[])
        getFloatData():float[] setFloatData(float[]) getDoubleData():double[]
        setDoubleData(double[]) getShape():long[] setShape(long[]) getStrides():long[]
        setStrides(long[]) getDataType():int setDataType(int) getBufferSize():long getRank():long
        getNumElems():long""",
}


def test_java_methods_and_element_types():
    """A method's result is part of the descriptor that a compiled client links by."""
    root = BUILD / "java/classes"
    files = [*root.glob("stickle/*.class"), *root.glob("com/**/*.class")]
    listing = execute("javap", "-public", *files).stdout
    classes = dict(re.findall(r"^public .*?class (\S+).*?{(.*?)}", listing, re.M | re.S))
    assert classes.keys() == JAVA.keys()
    for name, body in classes.items():
        plain = re.sub(r"<.*?>|\w+[.$](?=\w)|(?<=,) |public |static |void ", "", body)
        methods = re.findall(r"(?:(\S+) )?(\w+\(.*\));", plain)
        spelled = {f"{method}:{result}".rstrip(":") for result, method in methods}
        assert spelled == set(JAVA[name].split())

    # Java numbers them by their order.
    header = (REPOSITORY / "runtime/include/stickle.h").read_text()
    codes = dict(re.findall(r"STICKLE_(\w+) = (\d+)", header.partition("enum stickle_type")[2]))
    types = re.findall(r"ElementType (\w+);", classes["stickle.ElementType"])
    assert {name: str(code) for code, name in enumerate(types, 1)} == codes | {"STRING": "8"}


def test_the_c_library_exports_its_functions_alone():
    library = BUILD / "lib/libstickle.so.1"
    symbols = execute("llvm-nm", "--dynamic", "--defined-only", "-j", library).stdout
    assert set(symbols.split()) == expand("""
        stickle_{load,describe,run,trim,release,last_error}
        stickle_session_{create,run,reset,copy,save,restore,release}
    """)


def test_the_c_header_keeps_its_layouts():
    execute(
        "clang",
        "-fsyntax-only",
        "-Werror",
        f"-I{REPOSITORY}/runtime/include",
        Path(__file__).with_name("released_header.c"),
    )
