#include "cli/command_list.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace headrace {

void add_commands(CLI::App& app, Arguments& arguments) {
  const std::string source = "An ONNX file or an archive";
  const std::string any = "A program, an archive, an ONNX file, or a language model's Hugging Face folder";
  std::string& model = arguments.model.path;
  Flags(app, arguments, "compile", compile_command, "Parse, quantize and map a model, and write a program")
      .example("headrace compile yolov8n.onnx --calib images/ -o yolo.hrp")
      .required("MODEL", model, "An ONNX file, an archive, or a language model's Hugging Face folder")
      .required("-o,--output", arguments.output, "The program to write (.hrp)")
      .target()
      .net_name()
      .script()
      .quantization()
      .noise_analysis()
      .language()
      .mapping()
      .images()
      .graph()
      .general();
  Flags(app, arguments, "parse", parse_command, "Only read a model and find its cut")
      .example("headrace parse yolov8n.onnx -o yolo.hra")
      .required("MODEL", model, source)
      .required("-o,--output", arguments.output, "The archive to write (.hra)")
      .target()
      .net_name()
      .script()
      .images()
      .graph()
      .general();
  Flags(app, arguments, "optimize", optimize_command, "Quantize a model, but do not map it")
      .example("headrace optimize yolo.hra --calib images/ -o quantized.hra")
      .required("MODEL", model, source)
      .required("-o,--output", arguments.output, "The archive to write (.hra)")
      .target()
      .net_name()
      .script()
      .quantization()
      .noise_analysis()
      .images()
      .graph()
      .general();
  Flags(app, arguments, "run", run_command, "Run a model on images or arrays")
      .example("headrace run yolo.hrp photo.jpg --draw boxes.jpg")
      .required("FILE", model, "A program, an archive or an ONNX file")
      .required("INPUT", arguments.inputs, "Images, folders of them, or .npy or .npz files")
      .option("-o,--output", arguments.output, "FILE", "Save the outputs (.npz); several runs are stacked")
      .option("--draw", arguments.draw, "PATH", "Save the image with its boxes; a folder for several images")
      .option("--top-k", arguments.top_k, "N", "How many of a classifier's classes to show; 5 by default")
      .engine()
      .thresholds()
      .images()
      .graph()
      .general();
  Flags(app, arguments, "eval", eval_command, "Measure accuracy, float beside quantized")
      .example("headrace eval yolo.hrp --float yolov8n.onnx --data data.yaml")
      .required("MODEL", model,
                "An ONNX file, with --calib to quantize it; a Hugging Face folder; an archive; or a program")
      .required("--data", arguments.evaluation.data,
                "Class folders, a label list, COCO JSON or data.yaml; unlabelled images or arrays; or a text",
                "PATH")
      .image_folder()
      .option("--float", arguments.evaluation.float_model, "FILE",
              "The ONNX file or folder to compare a program with")
      .option("--limit", arguments.evaluation.limit, "N",
              "Use only this many samples, spread evenly; of a text, the first windows")
      .option("--window-length", arguments.evaluation.window_length, "N",
              "The tokens in a window of text; 512 by default")
      .script()
      .thresholds()
      .quantization()
      .language()
      .images()
      .graph()
      .general();
  Flags(app, arguments, "export", export_command, "Write a model for the vendor's compiler, or other tools")
      .example("headrace export yolov8n.onnx --to dfc --target hailo8l --calib images/ -o yolo_dfc")
      .required("MODEL", model, "An ONNX file or an archive; for qdq, also a program")
      .required("--to", arguments.format,
                "dfc: a folder for the vendor's compiler; qdq: standard quantized ONNX", "FORMAT")
      .required("-o,--output", arguments.output, "The folder or the file to write", "PATH")
      .script()
      .dfc_export()
      .option("--target,--hw-arch", arguments.options.target, "NAME", "The chip, which has no default here")
      .net_name()
      .quantization("For dfc its own level, 2 by default or 0 for a transformer; for qdq, 1 by default")
      .images()
      .graph()
      .general();
  Flags(app, arguments, "check", check_command, "List what the vendor's compiler is known to fail on")
      .example("headrace check yolov8n.onnx --target hailo8l")
      .required("MODEL", model, source)
      .target()
      .script()
      .calibration()
      .preprocessing()
      .edges()
      .general();
  Flags(app, arguments, "inspect", inspect_command, "Show what is in a file")
      .example("headrace inspect yolov8n.onnx --layer concat14")
      .required("FILE", model,
                "A program, an archive, an ONNX file, a HAR, a HEF, or the folder of a language model or an "
                "adapter")
      .option("--layer", arguments.layer, "NAME", "Show one layer, by its name or by an ONNX node's")
      .graph()
      .general();
  Flags(app, arguments, "profile", profile_command, "Map a model, and estimate its speed on the NPU")
      .example("headrace profile yolov8n.onnx --target hailo8l -o report.html")
      .required("MODEL", model, any)
      .option("-o,--output", arguments.output, "FILE", "Write a report that opens in a browser (.html)")
      .target()
      .net_name()
      .script()
      .language()
      .mapping()
      .graph()
      .general();
  Flags(app, arguments, "bench", bench_command, "Measure a model's latency and throughput on this CPU")
      .example("headrace bench yolo.hrp --layers")
      .required("FILE", model, any)
      .option("INPUT", arguments.inputs, "", "An .npy or .npz file; made-up inputs by default")
      .option("--runs", arguments.runs, "N",
              "By default, as many as take two seconds; 3 for a language model")
      .flag("--layers", arguments.by_layer, "Show each layer's time")
      .language()
      .option("--prompt-tokens", arguments.prompt_tokens, "N", "The prompt's length; 128 by default")
      .option("--reply-tokens", arguments.reply_tokens, "N", "How many to generate; 64 by default")
      .adapters()
      .graph()
      .general();
  Flags(app, arguments, "chat", chat_command, "Talk to a language model, on this CPU")
      .example("headrace chat qwen.hrp --lora pirate=persona/ \"Who are you?\"")
      .required("FILE", model, "A program, or a Hugging Face folder")
      .text("PROMPT", arguments.chat.prompt, "",
            "One message, or - for all of stdin; by default, each line is one")
      .text("--system", arguments.chat.system, "TEXT", "The system prompt, instead of the model's own")
      .flag("--raw", arguments.chat.is_raw, "Continue the text, with no chat format")
      .flag("--no-think", arguments.chat.skips_reasoning, "Have a model that reasons aloud answer at once")
      .adapters()
      .sampling()
      .language()
      .general();
  Flags(app, arguments, "serve", serve_command,
        "Put a language model behind the Ollama and OpenAI APIs, on this CPU")
      .example("headrace serve qwen.hrp --lora pirate=persona/")
      .required("FILE", model, "A program, or a Hugging Face folder")
      .adapters()
      .option("--host", arguments.server.host, "ADDRESS",
              "127.0.0.1 by default; 0.0.0.0 lets other machines in")
      .option("--port", arguments.server.port, "N", "8000 by default; 0 takes a free one")
      .text("--api-key", arguments.server.api_key, "KEY",
            "What clients must send; HEADRACE_API_KEY by default")
      .language()
      .general();
  Flags(app, arguments, "explain", explain_command, "Say what a log of the vendor's compiler means")
      .example("headrace explain dfc.log --model yolov8n.onnx")
      .required("LOG", arguments.log, "Its output or a traceback; - for stdin")
      .option("--model", model, "FILE", "The ONNX file that it was given, to turn layers into nodes")
      .option("--har", arguments.har, "FILE", "The HAR that it wrote, whose layer names are facts")
      .option("--target,--hw-arch", arguments.options.target, "NAME",
              "The chip; by default that of the HAR or the log, or else hailo8")
      .edges()
      .general();
}

void add_zoo_commands(CLI::App& app, Arguments& arguments) {
  CLI::App& zoo =
      *app.add_subcommand("zoo", "Follow a recipe of the vendor's model zoo, with hailomz's flags");
  zoo.require_subcommand(1);
  zoo.footer("Example:\n  headrace zoo compile yolov11n --ckpt best.onnx --calib-path images/ --classes 11");
  const auto stage = [&](const std::string& name, Command command, const std::string& purpose) {
    return Flags(zoo, arguments, name, command, purpose).zoo_model();
  };
  stage("parse", zoo_parse_command, "Read a model, and cut it as the recipe says")
      .zoo_output(".hra")
      .images()
      .graph()
      .general();
  stage("optimize", zoo_optimize_command, "Quantize it")
      .zoo_script()
      .zoo_output(".hra")
      .images()
      .graph()
      .general();
  stage("compile", zoo_compile_command, "Quantize and map it, and write a program")
      .zoo_script()
      .zoo_output(".hrp")
      .images()
      .graph()
      .general();
  stage("export", zoo_export_command, "Write the folder for the vendor's compiler")
      .zoo_script()
      .option("-o,--output", arguments.output, "DIR", "What to write; NAME_dfc by default")
      .dfc_export()
      .images()
      .graph()
      .general();
  stage("profile", zoo_profile_command, "Map it, and estimate its speed on the NPU")
      .zoo_script()
      .zoo_output(".html")
      .graph()
      .general();
  stage("eval", zoo_eval_command, "Measure its accuracy")
      .zoo_script()
      .zoo_target()
      .required("--data-path,--data", arguments.evaluation.data,
                "Class folders, a label list, COCO JSON or data.yaml", "PATH")
      .image_folder()
      .option("--data-count", arguments.evaluation.limit, "N", "Use only this many samples, spread evenly")
      .images()
      .graph()
      .general();
  Flags(zoo, arguments, "info", zoo_info_command, "Show what headrace takes from a recipe")
      .zoo_recipe()
      .general();
}

}  // namespace headrace
